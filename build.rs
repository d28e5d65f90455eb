//! These directories are compiled into the binary, so a new file in one must trigger a build.

fn main() {
    for directory in ["migrations", "console/page", "playground/page"] {
        println!("cargo:rerun-if-changed={directory}");
    }
}
