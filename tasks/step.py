"""What every task of the pipeline has in common."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.context import TaskRunContext

from gcn.errors import InputError
from infra import cluster, orchestration, redaction
from infra.faults import Fault, PassingFault

P = ParamSpec("P")
R = TypeVar("R")


def step(**options: Any) -> Callable[[Callable[P, R]], Task[P, R]]:
    """`prefect.task` with retries for faults that may pass.

    Prefect caches nothing: it would hash every input, and the store already keys outputs by content.
    """
    defaults: dict[str, Any] = {
        "cache_policy": NO_CACHE,
        "persist_result": False,
        "retries": 2,
        "retry_delay_seconds": [1, 5],
        "retry_condition_fn": _may_pass,
    }

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def recorded(*arguments: P.args, **keywords: P.kwargs) -> R:
            if context := TaskRunContext.get():
                orchestration.expect(context.task_run.id)
            with redaction.redacting_errors():
                return function(*arguments, **keywords)

        return Task(recorded, **(defaults | options))

    return decorate


def _may_pass(task: Task[..., Any], run: TaskRun, state: State[Any]) -> bool:
    final = InputError | Fault | cluster.AbandonedError
    return isinstance(state.data, PassingFault) or not isinstance(state.data, final)
