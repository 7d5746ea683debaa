"""Check, before any work is sent, that the cluster can do it. Dask itself would wait for ever."""

from uuid import uuid4

from gcn.errors import InputError
from infra import archives, cluster, workspace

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
            "Start one, or unset DASK_SCHEDULER_ADDRESS to run on this machine."
        ) from None
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    has_gpu = any(worker["resources"].get(cluster.GPU, 0) >= 1 for worker in workers)
    if device == "cuda" and not has_gpu:
        cause = "torch finds no GPU here" if cluster.is_local() else "no Dask worker has the resource GPU=1"
        raise InputError(f"--device cuda needs a GPU, but {cause}. Use --device auto or --device cpu.")
    if not cluster.is_local():
        _check_store()
    return device if has_gpu else "cpu"


def _check_store() -> None:
    probe = f"{workspace.store()}/scratch/probe-{uuid4().hex}.zip"
    with archives.writing(probe):
        pass
    try:
        answers = cluster.client().run(archives.exists, probe, on_error="return")
    finally:
        archives.remove(probe)
    for worker, answer in answers.items():
        if answer is not True:
            cause = f" ({type(answer).__name__})" if answer else ""
            raise InputError(
                f"The Dask worker at {worker} cannot read the store{cause}. "
                "Set GCNFLOW_STORE to a folder or URL that every worker can reach."
            )
