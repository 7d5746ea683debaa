# The whole service on one host. docs/operations.md has the steps, and the passwords come from .env.
name: gcnflow

x-gcnflow: &gcnflow
  image: gcnflow
  build: {context: ../.., dockerfile: infra/deploy/Dockerfile}
  init: true
  restart: unless-stopped

x-s3: &s3
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: gcnflow
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-worker: &worker
  <<: *gcnflow
  depends_on: [scheduler]
  environment:
    <<: *s3
    DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786

x-healthcheck: &healthcheck {interval: 5s, retries: 60}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: gcnflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    configs: [{source: databases, target: /docker-entrypoint-initdb.d/databases.sql}]
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *healthcheck
      test: [CMD, pg_isready, --host=127.0.0.1, --username=gcnflow]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for credentials, so the others stay inside the container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
      -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *s3
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]

  bucket:
    <<: *gcnflow
    restart: on-failure
    depends_on: [s3]
    environment: *s3
    command: [python, -c, "import fsspec; fsspec.filesystem('s3').makedirs('gcnflow', exist_ok=True)"]

  prefect:
    <<: *gcnflow
    command: prefect server start --host 0.0.0.0 --port 4200
    depends_on: {postgres: {condition: service_healthy}}
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://gcnflow:${POSTGRES_PASSWORD:?}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?set it in .env}
      PREFECT_UI_API_URL: /api
      # With leases in memory, a restart during a run would block its job for good.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
    ports: ["127.0.0.1:4200:4200"]
    volumes: [prefect:/home/gcnflow]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 4200))"]

  mlflow:
    <<: *gcnflow
    command: mlflow server --host 0.0.0.0 --port 5000 --workers 2 --app-name basic-auth
    depends_on: {postgres: {condition: service_healthy}, bucket: {condition: service_completed_successfully}}
    environment:
      <<: *s3
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://gcnflow:${POSTGRES_PASSWORD:?}@postgres/mlflow
      MLFLOW_ARTIFACTS_DESTINATION: s3://gcnflow/mlflow
      MLFLOW_AUTH_CONFIG_PATH: /mlflow_users
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?set it in .env}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?set it in .env}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,127.0.0.1:5000,localhost:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    configs: [mlflow_users]
    ports: ["127.0.0.1:5000:5000"]
    volumes: [mlflow:/home/gcnflow]  # MLflow keeps its users in its working folder.

  # Whoever reaches a Dask port can run code on the workers, so none is published.
  scheduler:
    <<: *gcnflow
    command: dask scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0

  cpu-worker:
    <<: *worker
    command: gcnflow worker --processes 1

  gpu-worker:
    <<: *worker
    command: gcnflow worker
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  prefect-worker:
    <<: *gcnflow
    command: gcnflow serve
    depends_on: {prefect: {condition: service_healthy}, mlflow: {condition: service_started}}
    stop_grace_period: 30s
    environment:
      <<: *s3
      GCNFLOW_STORE: s3://gcnflow/store
      GCNFLOW_MLFLOW_UI_URL: http://127.0.0.1:5000
      DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_UI_URL: http://127.0.0.1:4200
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?}
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: admin
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?}
    volumes: [workspace:/home/gcnflow, "${GCNFLOW_JOBS:-./jobs}:/jobs:ro"]

configs:
  mlflow_users: {file: ./mlflow_users.ini}
  databases:
    content: |
      create database prefect;
      create database mlflow;

volumes: {postgres: {}, s3: {}, prefect: {}, mlflow: {}, workspace: {}}
