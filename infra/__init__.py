"""What the pipeline runs on: the workspace, Prefect, Dask and MLflow."""
