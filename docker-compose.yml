# Ullage with Postgres, Redis and Celery. See docs/install.md.
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose up --detach --wait
#   docker compose exec web ullage login-link
name: ullage

x-ullage: &ullage
  build: .
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  tmpfs: [/tmp]
  volumes:
    - data:/data # the generated secret key
    - ${ULLAGE_CREDENTIALS:-./credentials}:/etc/ullage/credentials:ro
  env_file:
    - { path: .env, required: false } # any other ULLAGE_* setting
  environment:
    ULLAGE_DATABASE_URL: postgresql://ullage:${POSTGRES_PASSWORD:?set it in .env, for example to the output of openssl rand -hex 24}@postgres:5432/ullage
    ULLAGE_REDIS_URL: redis://redis:6379/0
    KUBECONFIG: /etc/ullage/credentials/kubeconfig
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  migrate:
    <<: *ullage
    command: [ullage, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *ullage
    command: [ullage, serve, --bind, "0.0.0.0:8000"]
    ports: ["${ULLAGE_PUBLISH:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *ullage
    command: [ullage, worker]
    healthcheck:
      test: [CMD, celery, --app, capacity.site, inspect, ping, --timeout, "5"]
      interval: 30s
      timeout: 30s
      start_period: 60s

  beat:
    <<: *ullage
    command: [ullage, beat]

  postgres:
    image: postgres:17
    shm_size: 256mb # parallel queries outgrow the default of 64 MB
    restart: unless-stopped
    environment:
      POSTGRES_USER: ullage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: during its first start the image runs a passing server that has only a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, ullage]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # the database says what is due, so the queue need not last
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 5s

volumes:
  data:
  postgres:
