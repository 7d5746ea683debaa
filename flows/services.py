"""Everything that a flow runs on, embedded unless the environment names a real one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from infra import cluster, orchestration


@contextmanager
def services(
    meanwhile: Callable[[], object] = lambda: None, worker_modules: Sequence[str] = cluster.TRAINING_MODULES
) -> Iterator[None]:
    """Start Prefect and Dask for the block.

    Prefect's server is the slowest to start. In that time this process runs `meanwhile`, and a local
    worker imports `worker_modules`.
    """
    try:
        cluster.start(worker_modules)
        with orchestration.server(meanwhile):
            yield
    finally:
        cluster.close()
