import pytest

from gcn.errors import InputError
from infra import workspace


def test_locations_are_absolute_and_urls_stay_urls(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GCNFLOW_HOME", "home")
    assert (workspace.store(), workspace.mirror()) == (str(tmp_path / "home/store"), None)
    monkeypatch.setenv("GCNFLOW_STORE", "s3://bucket/graphs/")
    monkeypatch.setenv("GCNFLOW_MIRROR", "mirror")
    assert (workspace.store(), workspace.mirror()) == ("s3://bucket/graphs", str(tmp_path / "mirror"))


def test_a_workspace_that_cannot_be_made_is_a_clear_error(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GCNFLOW_HOME", str(tmp_path / "file"))
    with pytest.raises(InputError, match="GCNFLOW_HOME"):
        workspace.downloads()


def test_an_interrupted_first_migration_starts_again_but_a_finished_database_is_kept(tmp_path):
    database = tmp_path / "runs.db"
    with pytest.raises(KeyboardInterrupt), workspace.opening(database):
        database.write_text("half")
        raise KeyboardInterrupt
    with workspace.opening(database):
        assert not database.exists()
        database.write_text("whole")
    with pytest.raises(KeyboardInterrupt), workspace.opening(database):
        raise KeyboardInterrupt
    with workspace.opening(database):
        assert database.read_text() == "whole"


def test_a_new_workspace_is_closed_to_other_users(monkeypatch, tmp_path):
    monkeypatch.setenv("GCNFLOW_HOME", str(tmp_path / "home"))
    assert workspace.folder("logs").parent.stat().st_mode & 0o777 == 0o700
