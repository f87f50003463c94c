# Three replicas behind nginx, at http://127.0.0.1:8080/mcp, with their state in Valkey.
#
#   for name in TOOLCRIB_API_KEY TOOLCRIB_CONSOLE_TOKEN VALKEY_PASSWORD; do echo "$name=$(openssl rand -hex 32)"; done > .env
#   docker compose up --build
name: toolcrib

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  nginx:
    <<: *confined
    image: nginx:1.31-alpine
    user: nginx
    # Plain HTTP. Put TLS in front before you publish it more widely.
    ports: ["127.0.0.1:${PORT:-8080}:8080"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    tmpfs: [/tmp]
    networks: [front]
    depends_on: [toolcrib]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
      interval: 5s
      start_period: 1m

  toolcrib:
    <<: *confined
    build:
      context: ../..
      dockerfile: examples/deploy/Dockerfile
    deploy:
      replicas: 3
      resources:
        limits: {memory: 2g}
    environment:
      TOOLCRIB_API_KEY: ${TOOLCRIB_API_KEY:?the key that clients send}
      TOOLCRIB_CONSOLE_TOKEN: ${TOOLCRIB_CONSOLE_TOKEN:?the token that opens the console}
      TOOLCRIB_PUBLIC_HOST: ${TOOLCRIB_PUBLIC_HOST:-localhost}
      TOOLCRIB_STATE_URL: redis://:${VALKEY_PASSWORD:?letters and digits}@valkey:6379
      # Passed on if it is set. Traces then go there, as OTLP over HTTP.
      OTEL_EXPORTER_OTLP_ENDPOINT:
    volumes:
      - ./config.yaml:/etc/toolcrib/config.yaml:ro
      # A compile cache for each replica.
      - /var/lib/toolcrib
    tmpfs: [/tmp]
    networks: [front, state]
    depends_on:
      valkey: {condition: service_healthy}

  valkey:
    <<: *confined
    image: valkey/valkey:9.1-alpine
    user: valkey
    # This is no cache. If a write were lost or evicted, an approval that was used could serve again.
    command:
      - valkey-server
      - --dir
      - /data
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - 512mb
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${VALKEY_PASSWORD:?letters and digits}
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?letters and digits}
    volumes: ["state:/data"]
    networks: [state]
    healthcheck:
      test: [CMD, valkey-cli, -e, ping]
      interval: 2s
      start_period: 1m

networks:
  front:
  state: {internal: true}

volumes:
  state:
