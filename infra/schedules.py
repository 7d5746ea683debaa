"""Prefect deployments: a flow, its job and its schedule, on a work pool."""

import re
from contextlib import suppress
from copy import deepcopy
from importlib.metadata import version
from typing import Any
from uuid import UUID

from prefect import Flow, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitStrategy, ConcurrencyOptions
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker
from pydantic import ValidationError

from gcn.errors import InputError


def cron_schedule(cron: str, timezone: str) -> CronSchedule:
    try:
        return CronSchedule(cron=cron, timezone=timezone)
    except ValidationError as error:
        if error.errors()[0]["loc"][0] == "cron":
            raise InputError(
                f"--cron: {cron!r} is not a schedule. Give minute, hour, day, month and weekday, "
                'such as "0 3 * * *".'
            ) from None
        raise InputError(f"--timezone: {timezone!r} is unknown. Use a name such as Europe/Paris.") from None


def deploy(
    flow: Flow[..., Any], name: str, job: dict[str, Any], schedule: CronSchedule | None, pool: str
) -> UUID:
    """Create the deployment or replace it. A pool that does not exist is made for process workers."""
    with get_client(sync_client=True) as client:
        with suppress(ObjectAlreadyExists):
            template = ProcessWorker.get_default_base_job_template()
            client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
        return client.create_deployment(
            client.create_flow(flow),
            name,
            version=version("gcnflow"),
            description=flow.description,
            # A module's path, since workers have gcnflow installed and need fetch no code.
            entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
            pull_steps=[],
            parameters={"job": job},
            parameter_openapi_schema=_form(flow.parameters.model_dump_for_openapi(), job),
            enforce_parameter_schema=True,
            schedules=[DeploymentScheduleCreate(schedule=schedule)] if schedule else [],
            work_pool_name=pool,
            # Queued runs would pile up behind a slow one, and the next one reads the newest data anyway.
            concurrency_limit=1,
            concurrency_options=ConcurrencyOptions(collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
        )


def _form(schema: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    """The parameters' schema as a form worth filling in: the job's own fields first, and plain inputs.

    For `str | None` the UI shows a switch between two types. Prefect lets any optional field be null anyway.
    """
    schema = deepcopy(schema)
    for model in schema["definitions"].values():
        fields = model["properties"]
        for position, name in enumerate(sorted(fields, key=lambda name: name not in job)):
            field = fields[name]
            field["position"] = position
            field["description"] = re.sub(r"--(?=\w)", "", field["description"])
            kinds = [kind for kind in field.get("anyOf", ()) if kind["type"] != "null"]
            if len(kinds) == 1 and kinds[0]["type"] != "boolean":  # A toggle has no third state.
                del field["anyOf"], field["default"]
                field |= kinds[0]
    return schema
