import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from infra import cluster, orchestration, workspace

# Tests must never reach the servers, store or settings of whoever runs them.
for variable in list(os.environ):
    if variable.startswith(("GCNFLOW_", "PREFECT_API_", "MLFLOW_TRACKING_", "MLFLOW_REGISTRY_", "DASK_")):
        del os.environ[variable]
_home = tempfile.TemporaryDirectory()
os.environ["GCNFLOW_HOME"] = os.environ["PREFECT_HOME"] = _home.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Real datasets, which lie beside the checkout. CI has them, so a skip there would hide a failure."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the real datasets are not at {folder}")
    return folder


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """A new workspace with its embedded Prefect server and local Dask cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GCNFLOW_HOME", str(tmp_path_factory.mktemp("workspace")))
        with orchestration.server():
            yield workspace.home()
            cluster.close()
