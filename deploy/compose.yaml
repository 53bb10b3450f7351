# The full stack on one machine. docs/deploy.md says how to start it.
name: ciphermill

x-environment: &environment
  CIPHERMILL_LEDGER_URL: postgresql://ciphermill@postgres/ciphermill
  CIPHERMILL_QUEUE_URL: redis://redis
  CIPHERMILL_STORE_URL: s3://ciphermill
  CIPHERMILL_METRICS_PORT: "9100"
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
  AWS_ENDPOINT: http://s3:8333
  AWS_ALLOW_HTTP: "true"
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: ciphermill
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in deploy/.env}

x-ciphermill: &ciphermill
  build: ..
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s # longer than CIPHERMILL_DRAIN_S
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
    s3: { condition: service_healthy }

services:
  api:
    <<: *ciphermill
    command: [serve]
    environment:
      <<: *environment
      CIPHERMILL_API_KEY: ${CIPHERMILL_API_KEY:?set it in deploy/.env}
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *ciphermill
    command: [worker]
    environment:
      <<: *environment
      CIPHERMILL_THREADS: ${CIPHERMILL_THREADS:-}
    healthcheck: # a worker has no /healthz
      test:
        - CMD
        - python
        - -c
        - import socket; socket.create_connection(('127.0.0.1', 9100)).close()

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: ciphermill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["ledger:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ciphermill]
      interval: 5s
      start_period: 60s

  redis: # keeps nothing, since the ledger refills it
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  s3: # only the S3 port asks for a key, so SeaweedFS's other ports stay on loopback
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1000
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: ciphermill
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in deploy/.env}
    volumes: ["objects:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/ciphermill.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/ciphermill.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/ciphermill.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  ledger:
  objects:
  metrics:
