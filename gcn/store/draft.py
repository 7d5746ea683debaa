"""A snapshot is written in a folder of its own and published whole, so that nobody ever reads half of one."""

import errno
import json
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import absolute, is_local, locate, remove, writing
from .parts import Part
from .snapshot import ENCODERS, FORMAT_VERSION, MANIFEST, Snapshot, snapshot_uri

# An object store has no locks to show that a draft's writer is alive, so its age has to do.
_ABANDONED_AFTER = 2 * 24 * 3600
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


@dataclass(frozen=True)
class Draft:
    store: str
    scratch: str

    @property
    def folder(self) -> str:
        """Where the snapshot's files go until they are published."""
        return f"{self.scratch}/snapshot"

    def publish(self, name: str, digest: str, parts: Iterable[Part], encoders: str, **facts: Any) -> Snapshot:
        """Publishes the draft, unless another run has been first with the same snapshot."""
        uri, parts = snapshot_uri(self.store, name, digest), sorted(parts)
        files = [part._asdict() for part in parts]
        manifest = {"format_version": FORMAT_VERSION, "name": name, "digest": digest, **facts, "files": files}
        for path, text in (
            (ENCODERS, encoders),
            (MANIFEST, json.dumps(manifest, indent=1, ensure_ascii=False)),
        ):
            with writing(f"{self.folder}/{path}") as file:
                file.write(text.encode())
        if is_local(uri):
            Path(uri).parent.mkdir(parents=True, exist_ok=True)
            try:
                Path(self.folder).rename(uri)
            except OSError as error:
                if not Path(uri).exists():
                    raise
                if not Path(uri, MANIFEST).exists():
                    raise InputError(f"{uri} is in the way and has no {MANIFEST}. Delete it.") from error
        elif not Snapshot.find(self.store, name, digest):
            # Two runs may both get here. They copy the same bytes, and each object appears whole.
            filesystem, source = locate(self.folder)
            target = locate(uri)[1]
            for paths in [ENCODERS, *(part.path for part in parts)], [MANIFEST]:
                filesystem.copy([f"{source}/{p}" for p in paths], [f"{target}/{p}" for p in paths])
        return Snapshot.open(uri)


@contextmanager
def draft(store: str | os.PathLike[str]) -> Iterator[Draft]:
    """A private folder in the store, removed afterwards along with any that killed runs have left."""
    store = absolute(store)
    drafts = f"{store}/drafts"
    scratch = f"{drafts}/{int(time.time())}-{uuid.uuid4().hex}"
    try:
        with (_local_folder if is_local(store) else _remote_folder)(drafts, scratch):
            yield Draft(store, scratch)
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise InputError(
                f"There is no room left on the disk that holds {store}, and nothing was stored. "
                "Free some space, or set GCNFLOW_STORE to another place."
            ) from None
        if isinstance(error, PermissionError | NotADirectoryError) or error.errno == errno.EROFS:
            raise InputError(f"Cannot write to the store at {store}: {error}.") from None
        raise


@contextmanager
def _local_folder(drafts: str, scratch: str) -> Iterator[None]:
    from filelock import FileLock

    Path(drafts).mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        # The folder appears only once its lock is held, so an unlocked folder has lost its writer.
        held.callback(Path(f"{scratch}.lock").unlink, missing_ok=True)
        held.enter_context(FileLock(f"{scratch}.lock"))
        for other in Path(drafts).iterdir():
            if other.suffix != ".lock":
                with suppress(OSError), FileLock(f"{other}.lock", timeout=0):
                    remove(str(other))
                    Path(f"{other}.lock").unlink()
        Path(scratch).mkdir()
        try:
            yield
        except BaseException:
            remove(scratch)
            with suppress(OSError):  # A file in its place keeps tasks that still run from making it anew.
                Path(scratch).touch()
            raise
        remove(scratch)


@contextmanager
def _remote_folder(drafts: str, scratch: str) -> Iterator[None]:
    filesystem, root = locate(drafts)
    with suppress(FileNotFoundError):
        for other in filesystem.ls(root, detail=False):
            started = other.rpartition("/")[2].partition("-")[0]
            if started.isdigit() and int(started) < time.time() - _ABANDONED_AFTER:
                filesystem.rm(other, recursive=True)
    try:
        yield
    finally:
        remove(scratch)
