# Scaled out on one machine, behind that machine's nginx. Settings go in .env beside this file.
name: tsuzuki

x-tsuzuki: &tsuzuki
  build: ..
  env_file: .env
  environment:
    TSUZUKI_MASTER_KEY: ${TSUZUKI_MASTER_KEY:?Make one with openssl rand -base64 32}
    TSUZUKI_PUBLIC_URL: ${TSUZUKI_PUBLIC_URL:?Such as https://chat.example.com}
    # The machine's nginx arrives from the network's gateway.
    TSUZUKI_TRUSTED_PROXIES: 172.30.80.1
    DATABASE_URL: postgresql://tsuzuki:${CONTENT_PASSWORD:?Make one with openssl rand -hex 24}@content/tsuzuki
    KEY_DATABASE_URL: postgresql://tsuzuki:${KEYS_PASSWORD:?Make one with openssl rand -hex 24}@keys/tsuzuki
    REDIS_URL: redis://redis/0
  volumes: [home:/var/lib/tsuzuki]
  restart: unless-stopped
  # Running turns get 60 seconds, and all else 15.
  stop_grace_period: 90s
  ulimits: {nofile: 65536, core: 0}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    content: {condition: service_healthy}
    keys: {condition: service_healthy}
    redis: {condition: service_started}

x-postgresql: &postgresql
  image: postgres:15
  restart: unless-stopped
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, tsuzuki]
    interval: 2s
    retries: 30

services:
  web-1:
    <<: *tsuzuki
    ports: ["127.0.0.1:8001:8000"]
  web-2:
    <<: *tsuzuki
    ports: ["127.0.0.1:8002:8000"]
  worker:
    <<: *tsuzuki
    command: [worker, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8101:8000"]

  # Two servers, so that no copy of the content's volume holds the keys.
  content:
    <<: *postgresql
    environment: {POSTGRES_USER: tsuzuki, POSTGRES_PASSWORD: "${CONTENT_PASSWORD}"}
    volumes: [content:/var/lib/postgresql/data]
  keys:
    <<: *postgresql
    environment: {POSTGRES_USER: tsuzuki, POSTGRES_PASSWORD: "${KEYS_PASSWORD}"}
    volumes: [keys:/var/lib/postgresql/data]
  redis:
    image: redis:7
    # It holds nothing that has to outlive it.
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes: {home: {}, content: {}, keys: {}}

networks:
  default:
    ipam:
      config: [{subnet: 172.30.80.0/24, gateway: 172.30.80.1}]
