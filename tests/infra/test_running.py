import subprocess
import sys
import time

import pytest

from infra import running


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("GCNFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("GCNFLOW_STORE", str(tmp_path / "store"))


def test_a_killed_run_is_dead_at_once_here_and_after_its_silence_elsewhere(tmp_path, monkeypatch):
    code = "from infra import running\nwith running.recorded('a'):\n print(flush=True)\n input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        assert [record.is_alive() for record in running.records()] == [True]
        run.kill()
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("GCNFLOW_HOME", str(tmp_path / "another machine"))
        [record] = running.records()
        assert record.is_alive()
        record.beat = time.time() - running.SILENCE
        assert not record.is_alive()
    assert not any(record.is_alive() for _ in range(2) for record in running.records())


def test_only_a_failure_leaves_a_record():
    with running.recorded("fine"):
        pass
    with pytest.raises(ConnectionError), running.recorded("failed"):
        raise ConnectionError
    assert [record.flow_run for record in running.records()] == ["failed"]
