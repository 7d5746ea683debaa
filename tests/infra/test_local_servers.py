import os
import stat
from unittest.mock import patch

import httpx
import pytest

from infra import links, local_servers, login


@pytest.fixture(autouse=True)
def home(tmp_path):
    with patch.dict(os.environ, GCNFLOW_HOME=str(tmp_path)):  # Serving sets variables too.
        yield tmp_path


def test_both_uis_answer_only_with_the_workspaces_password(home):
    with local_servers.user_interfaces({"prefect": None, "mlflow": None}), httpx.Client(timeout=60) as web:
        user, _, password = login.file().read_text().strip().partition(":")
        prefect = f"{links.local('prefect')}/api/admin/version"
        mlflow = f"{links.local('mlflow')}/api/2.0/mlflow/registered-models/search"
        for address in prefect, mlflow:
            logins = None, (user, "wrong"), (user, password)
            assert [web.get(address, auth=each).status_code for each in logins] == [401, 401, 200]
        other_page = {"Origin": "http://127.0.0.1:8000"}
        assert web.get(mlflow, auth=(user, password), headers=other_page).status_code == 403
    files = [path for path in home.rglob("*") if path.is_file()]
    assert [path for path in files if password.encode() in path.read_bytes()] == [login.file()]


def test_the_password_is_private_and_lasts():
    first = login.of_workspace()
    assert stat.S_IMODE(login.file().stat().st_mode) == 0o600
    assert login.of_workspace() == first


@pytest.mark.parametrize("spoil", [lambda file: file.chmod(0o644), lambda file: file.write_text("\n")])
def test_a_password_that_others_could_read_or_an_empty_one_is_replaced(spoil):
    first = login.of_workspace()
    spoil(login.file())
    assert login.of_workspace() not in (first, "")
    assert stat.S_IMODE(login.file().stat().st_mode) == 0o600
