import pytest

from infra import archives


@pytest.fixture(params=["", "memory://"])
def uri(request, tmp_path):
    return f"{request.param}{tmp_path}/fits/group.zip"


def test_a_folder_appears_only_when_it_is_whole(uri):
    with archives.writing(uri) as folder:
        (folder / "inner").mkdir()
        (folder / "inner/weights").write_bytes(b"\0\1")
        assert not archives.exists(uri)
    with archives.reading(uri) as folder:
        assert (folder / "inner/weights").read_bytes() == b"\0\1"
    archives.remove(uri)
    assert not archives.exists(uri)


def test_a_failed_block_publishes_nothing(uri):
    with pytest.raises(KeyboardInterrupt), archives.writing(uri) as folder:
        (folder / "weights").touch()
        raise KeyboardInterrupt
    assert not archives.exists(uri)
