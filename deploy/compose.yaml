# Beside this file, write nodgate.yaml, and a .env with REDIS_PASSWORD (letters and digits) and the bots' tokens.
# User 10001 must be able to read nodgate.yaml. For the assistant, add EXTRAS=[assistant] to .env.
name: nodgate

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  nodgate:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: {EXTRAS: "${EXTRAS:-}"}
    environment:
      REDIS_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0
      TELEGRAM_BOT_TOKEN: ${TELEGRAM_BOT_TOKEN:-}
      DISCORD_BOT_TOKEN: ${DISCORD_BOT_TOKEN:-}
      NODGATE_TELEGRAM__WEBHOOK_SECRET: ${NODGATE_TELEGRAM__WEBHOOK_SECRET:-}
      NODGATE_ASSISTANT__API_KEY: ${NODGATE_ASSISTANT__API_KEY:-}
    ports: ["127.0.0.1:8747:8747"]
    volumes:
      - state:/var/lib/nodgate
      - type: bind
        source: ./nodgate.yaml
        target: /etc/nodgate/nodgate.yaml
        read_only: true
        bind: {create_host_path: false}
    networks: [default, store]
    depends_on:
      redis: {condition: service_healthy}
    stop_grace_period: 20s

  redis:
    <<: *confined
    image: redis:7.4-bookworm
    user: redis
    # Whoever can write to Redis can approve, and the host's own processes can reach even an internal network.
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    networks: [store]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s
      retries: 24

networks:
  store: {internal: true}

volumes:
  state:
  redis:
