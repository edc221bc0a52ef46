# Inkover as separate processes. docs/deployment.md says what goes in .env.
name: inkover

x-inkover: &inkover
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgres://inkover:${POSTGRES_PASSWORD:?set it in .env}@postgres/inkover
    REDIS_URL: redis://redis:6379/0
    INKOVER_SECRET_KEY: ${INKOVER_SECRET_KEY:?set it in .env}
    INKOVER_LOG_FORMAT: ${INKOVER_LOG_FORMAT:-json}
    INKOVER_LOG_LEVEL: ${INKOVER_LOG_LEVEL:-INFO}
  volumes: [data:/data]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  migrate:
    <<: *inkover
    command: inkover migrate --no-input
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *inkover
    command: uvicorn inkover.asgi:application --host 0.0.0.0 --port 8000 --lifespan off --timeout-graceful-shutdown 10 --workers 2
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=15)"]
      interval: 30s
      timeout: 20s
      start_period: 60s

  runs:
    <<: *inkover
    command: celery -A inkover --quiet worker --without-gossip --without-mingle -Q runs --prefetch-multiplier 1

  people:
    <<: *inkover
    command: celery -A inkover --quiet worker --without-gossip --without-mingle -Q people,ticks

  beat:
    <<: *inkover
    command: celery -A inkover --quiet beat

  postgres:
    image: postgres:17
    command: postgres -c max_connections=200
    environment:
      POSTGRES_USER: inkover
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=inkover]
      interval: 5s
      retries: 24

  redis:
    image: redis:7
    command: [redis-server, --save, ""]  # The database is the truth, so nothing here needs keeping.
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
