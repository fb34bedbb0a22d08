# Temporal on PostgreSQL, its UI (http://127.0.0.1:8233) and the operator, for one machine. See docs/install.md.
# Nothing here asks for a password, so every port is on loopback.
name: fitout

x-database: &database
  POSTGRES_USER: temporal
  POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}

x-probe: &probe
  interval: 5s
  timeout: 5s
  retries: 24
  start_period: 30s

x-setup: &setup
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh, -euc]
  restart: on-failure:5

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment: *database
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *probe
      # Over TCP, since the server that initialises the data folder listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]

  # Creates Temporal's two databases, or brings their schemas up to date.
  temporal-schema:
    <<: *setup
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *password
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/fitout.yaml
    configs:
      - source: temporal
        target: /etc/temporal/config/dynamicconfig/fitout.yaml
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      <<: *probe
      test: [CMD, nc, -z, 127.0.0.1, '7233']

  temporal-namespace:
    <<: *setup
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command:
      - |
        for attempt in $$(seq 30); do
          temporal operator namespace describe --namespace default && exit
          temporal operator namespace create --namespace default --retention 72h || true
          sleep 2
        done
        exit 1

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:8080/']

  operator:
    build: .
    restart: unless-stopped
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
    command: [run, --http-address, '127.0.0.1:9464']
    # The kubeconfig of a local cluster names a port on the host's loopback, and a certificate for that address.
    network_mode: host
    # Whoever owns the kubeconfig.
    user: ${FITOUT_UID:-1000}
    environment:
      KUBECONFIG: /etc/fitout/kubeconfig
      TEMPORAL_ADDRESS: 127.0.0.1:7233
    volumes:
      - type: bind
        source: ${FITOUT_KUBECONFIG:-~/.kube/config}
        target: /etc/fitout/kubeconfig
        read_only: true
        bind: { create_host_path: false }
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    # The worker takes up to 25 seconds to drain.
    stop_grace_period: 40s
    healthcheck:
      <<: *probe
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]

configs:
  temporal:
    content: |
      # The starter uses its search attributes as soon as it has registered them.
      system.forceSearchAttributesCacheRefreshOnRead:
        - value: true

volumes:
  postgres:
