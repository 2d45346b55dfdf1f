# The production stack. docs/operations.md says how to start it; no secret has a default.
name: peerscope

x-peerscope: &peerscope
  image: peerscope:cpu
  # Only `migrate`, on which the others depend, builds the image: concurrent builds of one tag can fail.
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  volumes: ["home:/data"]
  networks: [default, storage]
  environment: &environment
    PEERSCOPE_DATABASE_URL: postgresql://peerscope@postgres:5432/peerscope
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    PEERSCOPE_WORKER_TOKEN: ${PEERSCOPE_WORKER_TOKEN:?Set PEERSCOPE_WORKER_TOKEN in .env}
    PEERSCOPE_TEXT_MODEL: ${PEERSCOPE_TEXT_MODEL:-}
    PEERSCOPE_TEXT_PREFIX: ${PEERSCOPE_TEXT_PREFIX:-}
    PEERSCOPE_LOG_LEVEL: ${PEERSCOPE_LOG_LEVEL:-}
  depends_on: &migrated
    migrate: { condition: service_completed_successfully }

services:
  api:
    <<: *peerscope
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    # Put a TLS proxy in front, or set PEERSCOPE_PUBLISH=8000 to listen on every address.
    ports: ["${PEERSCOPE_PUBLISH:-127.0.0.1:8000}:8000"]
    environment:
      <<: *environment
      PEERSCOPE_REDIS_URL: redis://:${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env}@redis:6379/0
      PEERSCOPE_WORKER_URL: http://worker:8001
      PEERSCOPE_RUN_JOBS: "false"
      PEERSCOPE_CORS_ORIGINS: ${PEERSCOPE_CORS_ORIGINS:-}
      PEERSCOPE_ALLOWED_HOSTS: ${PEERSCOPE_ALLOWED_HOSTS:-}
    # It answers without Redis or the worker, so it doesn't wait for them to be healthy.
    depends_on:
      <<: *migrated
      redis: { condition: service_started }
      worker: { condition: service_started }
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
      interval: 10s
      # A snapshot of an older format is rebuilt before the server listens.
      start_period: 2h

  worker:
    <<: *peerscope
    command: [worker, --host, 0.0.0.0, --port, "8001"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8001/healthz', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 60s

  jobs:
    <<: *peerscope
    command: [jobs]
    # It listens on no port, and is restarted if it exits.
    healthcheck:
      test: [CMD, test, -w, /data/jobs/queue.db]
      interval: 30s
      start_period: 60s

  migrate:
    <<: *peerscope
    build: { context: ., dockerfile: docker/Dockerfile, target: cpu }
    pull_policy: build
    command: [migrate]
    restart: "no"
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:18-trixie
    user: postgres
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: peerscope
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    # The image refuses to start on a cluster of an older version here: see upgrade-postgres.
    volumes: ["postgres:/var/lib/postgresql"]
    networks: [storage]
    healthcheck:
      # Over TCP, which stays closed while a new database is initialized.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, peerscope]
      interval: 5s
      retries: 20

  # Converts a Postgres 15 volume: docker compose run --rm upgrade-postgres
  upgrade-postgres:
    profiles: [upgrade]
    build: { context: docker, dockerfile: upgrade-postgres.Dockerfile }
    user: postgres
    environment:
      PGUSER: peerscope
    volumes: ["postgres:/var/lib/postgresql"]
    network_mode: none

  # Only a cache: it keeps nothing on disk, and evicts when it is full.
  redis:
    image: redis:8-trixie
    user: redis
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env}
      - --save
      - ""
      - --maxmemory
      - 512mb
      - --maxmemory-policy
      - allkeys-lru
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env}
    networks: [storage]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

networks:
  storage: { internal: true }

volumes:
  home:
  postgres:
