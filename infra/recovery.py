"""Giving a final state to what a run left open because its process was killed or a server was away."""

from contextlib import suppress
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterId,
    TaskRunFilter,
    TaskRunFilterState,
    TaskRunFilterStateType,
)
from prefect.client.schemas.objects import TERMINAL_STATES, State, StateType
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed

from . import running, tracking

_MESSAGE = "The run's process ended before this did."


def close_dead_runs() -> None:
    for record in running.records():
        with suppress(Exception):  # The record stays for the next try, and the caller has its own work to do.
            if not record.is_alive() and close(UUID(record.flow_run)):
                record.remove()


def close(flow_run: UUID) -> bool:
    """End a flow run, its task runs and its MLflow runs. False if it belongs to another Prefect server."""
    unfinished = TaskRunFilterStateType(any_=list(set(StateType) - TERMINAL_STATES))
    with get_client(sync_client=True) as client:
        try:
            state = client.read_flow_run(flow_run).state
        except ObjectNotFound:
            return False
        if state and not state.is_final() and not state.is_scheduled():  # Scheduled: about to be retried.
            ended: State[None] = Cancelled() if state.is_cancelling() else Crashed(message=_MESSAGE)
            client.set_flow_run_state(flow_run, ended, force=True)
        while task_runs := client.read_task_runs(
            flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[flow_run])),
            task_run_filter=TaskRunFilter(state=TaskRunFilterState(type=unfinished)),
        ):
            for task_run in task_runs:
                client.set_task_run_state(task_run.id, Crashed(message=_MESSAGE), force=True)
    tracking.kill_open_runs(str(flow_run))
    return True
