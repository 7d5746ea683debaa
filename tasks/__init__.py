"""Prefect tasks: one step of the pipeline each."""

import infra  # noqa: F401  (turns telemetry off before Prefect loads)
