# One image for every service. From the repository's root:
#   docker build --file infra/deploy/Dockerfile --tag gcnflow .
# PyPI's torch brings its own CUDA libraries, so a GPU host needs only its driver and container toolkit.
FROM python:3.11-slim-bookworm

WORKDIR /opt/gcnflow
COPY pyproject.toml constraints.txt README.md ./
COPY gcn gcn
COPY infra infra
COPY tasks tasks
COPY flows flows
RUN pip install --no-cache-dir --constraint constraints.txt ".[s3,server]" \
    && useradd --create-home --uid 1000 gcnflow

USER 1000
WORKDIR /home/gcnflow
ENV DO_NOT_TRACK=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_UI_STATIC_DIRECTORY=/tmp/prefect-ui \
    NUMBA_CACHE_DIR=/tmp/kernels
CMD ["gcnflow", "--help"]
