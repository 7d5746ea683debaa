"""Prefect flows, the job specification and the command line."""

import infra  # noqa: F401  (turns telemetry off before Prefect loads)
