"""What every flow has in common."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Flow
from prefect.client.schemas.objects import FlowRun, State
from prefect.runtime import flow_run
from prefect.states import Completed

from infra import recovery, redaction, running

P = ParamSpec("P")
R = TypeVar("R")


class _Pipeline(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What Prefect stores. The flow itself gets the real values."""
        return dict(redaction.redacted(super().serialize_parameters(parameters)))


def pipeline(
    *, ending: Callable[[Any], tuple[str, str]] | None = None, **options: Any
) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """`prefect.flow` that stores no secret, and whose runs get a final state even if they are killed.

    `ending` gives the name and message of the final state from the flow's result.
    """

    def decorate(function: Callable[P, R]) -> Flow[P, R]:
        @wraps(function)
        def watched(*arguments: P.args, **keywords: P.kwargs) -> R:
            with redaction.redacting_errors(), running.recorded(str(flow_run.id)):
                recovery.close_dead_runs()
                result = function(*arguments, **keywords)
            if ending is None:
                return result
            name, message = ending(result)
            # Prefect hands the caller the state's data.
            return cast(R, Completed(name=name, message=message, data=result))

        return _Pipeline(
            watched, persist_result=False, on_crashed=[_close], on_cancellation=[_close], **options
        )

    return decorate


def _close(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A Prefect worker calls this when a run's process has died or was stopped."""
    if flow_run.deployment_id:
        recovery.close(flow_run.id)
