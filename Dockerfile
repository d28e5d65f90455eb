FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path . --root /usr/local

# The pinned library files of the console and the playground, so that neither page needs a CDN.
FROM node:26-trixie-slim AS libraries
WORKDIR /source
COPY console console
COPY playground playground
RUN mkdir /libraries && for page in console playground; do \
      npm ci --prefix "$page" --omit=dev --no-audit --no-fund \
      && node --print "require('./$page/libraries.json').map((l) => '$page/node_modules/' + l.package + '/' + l.file).join(' ')" \
        | xargs cp --parents --target-directory /libraries \
      || exit 1; \
    done

FROM debian:trixie-slim
# Certificates for webhooks and key sets over HTTPS; curl for the health check; tzdata, so that a
# rebuild brings current time zone rules.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/bin/doorbuster /usr/local/bin/doorbuster
COPY --from=libraries /libraries /usr/local/share/doorbuster
USER 65534:65534
ENV DOORBUSTER_LISTEN=0.0.0.0:8000 \
    DOORBUSTER_CONSOLE_ASSETS=/usr/local/share/doorbuster/console/node_modules \
    DOORBUSTER_GRAPHIQL_ASSETS=/usr/local/share/doorbuster/playground/node_modules
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8000/readyz"]
ENTRYPOINT ["doorbuster"]
CMD ["serve"]
