"""Prefect tasks: one step of the pipeline each."""
