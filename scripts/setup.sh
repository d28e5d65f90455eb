# shellcheck shell=bash
# Shared by the other scripts: installs the programs that are missing, saying so first.

have() { command -v "$1" >/dev/null 2>&1; }

any_executable() {
  local file
  for file in "$@"; do [[ -x $file ]] && return 0; done
  return 1
}

as_root() {
  if [[ $EUID -eq 0 ]]; then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    echo "This needs root, and sudo is missing. As root, run: $*" >&2
    return 1
  fi
}

# install_packages WHAT APT_PACKAGES DNF_PACKAGES BREW_PACKAGES
install_packages() {
  local what=$1 packages
  if have apt-get; then
    read -ra packages <<<"$2"
    echo "$what is missing: installing it with apt-get ($2)." >&2
    # One unreachable source must not stop an install from the others.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
  elif have dnf; then
    read -ra packages <<<"$3"
    echo "$what is missing: installing it with dnf ($3)." >&2
    as_root dnf install -y -q "${packages[@]}"
  elif have brew; then
    read -ra packages <<<"$4"
    echo "$what is missing: installing it with brew ($4)." >&2
    brew install "${packages[@]}"
  else
    echo "$what is missing, and so are apt-get, dnf and brew. Install it, then run this again." >&2
    return 1
  fi
}

# Rust links with it, and the TLS library and the allocator are built with it.
need_c_compiler() {
  have cc || install_packages "A C compiler" build-essential gcc gcc
}

# The places are those that src/local/programs.rs searches.
need_postgres() {
  have initdb ||
    any_executable /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb \
      {/opt/homebrew,/usr/local,/home/linuxbrew/.linuxbrew}/opt/postgresql@*/bin/initdb ||
    install_packages Postgres postgresql postgresql-server postgresql@17
}

need_redis() {
  have redis-server || have valkey-server || install_packages Redis redis-server valkey redis
}

need_servers() {
  need_c_compiler
  need_postgres
  need_redis
}

has_recent_pgbouncer() {
  [[ $("$1" --version 2>/dev/null) =~ ^PgBouncer\ ([0-9]+)\.([0-9]+) ]] &&
    ((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2] >= 1021))
}

# unpack_debian_pgbouncer DIRECTORY: Debian 13's build with its libraries, without touching the system's packages.
unpack_debian_pgbouncer() (
  set -e
  local keyring=/usr/share/keyrings/debian-archive-keyring.gpg mirror options package loaders
  [[ -f $keyring ]] || install_packages "Debian's keyring" debian-archive-keyring "" ""
  echo "PgBouncer 1.21 or later is missing: unpacking Debian 13's into $1." >&2
  rm -rf "$1"
  mkdir -p "$1/apt/lists/partial"
  cd "$1/apt"
  # shellcheck disable=SC2016 # apt-get expands the variable.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$') || {
    echo "apt has no Debian source. Install PgBouncer 1.21 or later, then run this again." >&2
    return 1
  }
  echo "deb [signed-by=$keyring] $mirror trixie main" >sources.list
  options=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
    -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" update
  apt-get "${options[@]}" download {pgbouncer,libc6,libcap2,libcares2,libevent-2.1-7t64,libssl3t64,libsystemd0,libzstd1}/trixie
  for package in *.deb; do dpkg-deb --extract "$package" "$1"; done
  rm -r "$1/apt"
  loaders=("$1"/usr/lib/*/ld-linux*)
  printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' \
    "${loaders[0]}" "${loaders[0]%/*}" "$1/usr/sbin/pgbouncer" >"$1/pgbouncer"
  chmod +x "$1/pgbouncer"
)

# Prepared statements in transaction mode need 1.21. tests/api/support/pgbouncer.rs searches the same paths.
need_pgbouncer() {
  local directory=$HOME/.cache/doorbuster/pgbouncer program
  for program in "$directory/pgbouncer" pgbouncer /usr/sbin/pgbouncer; do
    has_recent_pgbouncer "$program" && return 0
  done
  # Debian 12's is too old, and Debian's package would also start a system service.
  if have apt-get; then unpack_debian_pgbouncer "$directory"; else install_packages PgBouncer "" pgbouncer pgbouncer; fi
}

need_faketime() {
  have faketime || install_packages libfaketime faketime libfaketime libfaketime
}

# Left to the user to install, since the distributions' packages are older.
need_node() {
  local needed=26 version
  version=$(node --version 2>/dev/null) || version=none
  if ! [[ $version =~ ^v([0-9]+) ]] || ((BASH_REMATCH[1] < needed)); then
    echo "Node.js $needed or later is needed (found: $version). Get it from https://nodejs.org/en/download." >&2
    return 1
  fi
  have npm && return 0
  echo "npm is missing. It comes with the Node.js from https://nodejs.org/en/download." >&2
  return 1
}

need_npm_packages() {
  need_node || return 1
  [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] && return 0
  echo "Installing npm packages in $1/node_modules." >&2
  (cd "$1" && npm ci --include=dev --no-audit --no-fund --loglevel=error >/dev/null)
}

# The playground's libraries, its linters, and the clients and the browser driver of the tests.
need_playground() { need_npm_packages playground; }

# The console's libraries, its linters and its accessibility checker.
need_console() { need_npm_packages console; }

need_storefront() { need_npm_packages examples/storefront; }

need_browser() {
  have chromium || have chromium-browser || have google-chrome ||
    any_executable /Applications/{Chromium,Google\ Chrome}.app/Contents/MacOS/* ||
    install_packages Chromium chromium chromium "--cask google-chrome"
}

need_libreoffice() {
  have soffice || install_packages LibreOffice libreoffice-calc libreoffice-calc "--cask libreoffice"
}

need_shellcheck() {
  have shellcheck || install_packages ShellCheck shellcheck ShellCheck shellcheck
}
