# Airflow on PostgreSQL, against your cluster. docs/deploying.md shows how to write the .env file that it needs.
name: nightrig

x-airflow: &airflow
  image: nightrig-airflow
  pull_policy: never
  user: "${NIGHTRIG_UID:?set it to the output of id -u, so that Airflow can read your kubeconfig}:0"
  restart: unless-stopped
  environment: &environment
    AIRFLOW__API__BASE_URL: ${NIGHTRIG_URL:-http://127.0.0.1:${NIGHTRIG_PORT:-8080}}
    AIRFLOW__API__SECRET_KEY: ${NIGHTRIG_API_SECRET:?generate one as docs/deploying.md shows}
    AIRFLOW__API_AUTH__JWT_SECRET: ${NIGHTRIG_JWT_SECRET:?generate one as docs/deploying.md shows}
    AIRFLOW__CORE__DAG_DISCOVERY_SAFE_MODE: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: ${NIGHTRIG_FERNET_KEY:?generate one as docs/deploying.md shows}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow@postgres:5432/postgres
    AIRFLOW_CONN_NIGHTRIG: '{"conn_type": "kubernetes", "extra": {"kube_config_path": "/opt/airflow/kubeconfig"}}'
    NIGHTRIG_HOME: /opt/airflow/nightrig
    NIGHTRIG_CACHE: /opt/airflow/nightrig/cache
    PGPASSWORD: ${NIGHTRIG_DATABASE_PASSWORD:?generate one as docs/deploying.md shows}
  env_file:
    - {path: nightrig.env, required: false}  # Your schedules, notifications and other settings.
  volumes:
    - ./dags:/opt/airflow/dags:ro
    - logs:/opt/airflow/logs
    - results:/opt/airflow/nightrig
    - type: bind
      source: ${NIGHTRIG_KUBECONFIG:?set it to the absolute path of your cluster's kubeconfig}
      target: /opt/airflow/kubeconfig
      read_only: true
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${NIGHTRIG_DATABASE_PASSWORD:?generate one as docs/deploying.md shows}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=airflow]
      interval: 5s
      retries: 30

  migrate:
    <<: *airflow
    build:
      context: .
      dockerfile_inline: |
        FROM apache/airflow:slim-3.3.2
        COPY --chown=airflow:0 . /tmp/nightrig
        RUN pip install --no-cache-dir --constraint /tmp/nightrig/constraints.txt /tmp/nightrig \
            && mkdir --mode=775 /opt/airflow/nightrig
    pull_policy: build
    command: [airflow, db, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${NIGHTRIG_PASSWORD:?generate one as docs/deploying.md shows}
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /opt/airflow/passwords.json
    command:
      - bash
      - -ec
      - |
        python -c 'import json, os; print(json.dumps({"admin": os.environ["ADMIN_PASSWORD"]}))' >/opt/airflow/passwords.json
        exec airflow api-server --host 0.0.0.0 --port 8080
    ports:
      - 127.0.0.1:${NIGHTRIG_PORT:-8080}:8080

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]

volumes:
  database:
  logs:
  results:
