"""Check, before any work is sent, that the cluster can do it. Dask itself would wait for ever."""

from collections.abc import Callable
from uuid import uuid4

from gcn.errors import InputError
from infra import archives, cluster, digests, placement, workspace

from .step import step

PATIENCE = 30


@step(name="check workers", task_run_name="check workers")
def check_workers(device: str) -> str:
    """The device that training asks for. Any but "cpu" goes to workers that have the GPU resource."""
    client = cluster.client()
    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise InputError(
            f"The Dask scheduler had no worker for {PATIENCE} seconds. "
            "Start one with `gcnflow worker`, or unset DASK_SCHEDULER_ADDRESS to run here."
        ) from None
    has_gpu = bool(placement.workers(client, gpu=True))
    if device == "cuda" and not has_gpu:
        cause = "torch finds no GPU here" if cluster.is_local() else "no Dask worker has the resource GPU=1"
        raise InputError(f"--device cuda needs a GPU, but {cause}. Use --device auto or --device cpu.")
    if not cluster.is_local():
        _check_code()
        _check_store()
    return device if has_gpu else "cpu"


def _check_code() -> None:
    for worker, answer in _ask(digests.code).items():
        if answer != digests.code():
            its = answer if isinstance(answer, str) else "no gcnflow at all"
            raise placement.other_code(worker, its, digests.code())


def _check_store() -> None:
    probe = f"{workspace.store()}/scratch/probe-{uuid4().hex}.zip"
    with archives.writing(probe):
        pass
    try:
        answers = _ask(archives.exists, probe)
    finally:
        archives.remove(probe)
    for worker, answer in answers.items():
        if answer is not True:
            cause = f" ({type(answer).__name__})" if answer else ""
            raise InputError(
                f"The Dask worker {worker} cannot read the store{cause}. "
                "Set GCNFLOW_STORE to a folder or URL that every worker can reach."
            )


def _ask(question: Callable[..., object], *arguments: object) -> dict[str, object]:
    """Each worker's answer or error, by its name. One that is just dying is not the setup's fault."""
    answers = cluster.client().run(question, *arguments, on_error="return")
    return {
        f"{worker['name']} at {address}".removeprefix(f"{address} "): answers[address]
        for address, worker in placement.workers(cluster.client()).items()
        if address in answers
    }
