# One node with its own Postgres and Valkey. docs/install.md shows the .env file that it needs.
services:
  doorbuster:
    build: .
    restart: unless-stopped
    # A node finishes the requests in hand for up to 20 seconds.
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:8000:8000
    # Any further setting goes in there too.
    env_file: .env
    environment:
      DATABASE_URL: postgres://doorbuster:${POSTGRES_PASSWORD:?put a random one in .env}@postgres/doorbuster
      REDIS_URL: redis://valkey
      DOORBUSTER_PUBLIC_URL: ${DOORBUSTER_PUBLIC_URL:-http://127.0.0.1:8000}
    depends_on:
      postgres:
        condition: service_healthy
      valkey:
        condition: service_started

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: doorbuster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a random one in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, which the server that sets up a new volume does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=doorbuster]
      interval: 2s
      retries: 30

  # All that it holds can be rebuilt from Postgres, so it needs no volume.
  valkey:
    image: valkey/valkey:9
    restart: unless-stopped

volumes:
  postgres:
