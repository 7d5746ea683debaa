"""A record in the store for each flow run that has not ended cleanly.

It tells `prune` which snapshots are in use, and `recovery` which runs have lost their process.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from gcn import files

from . import archives, workspace

BEAT = 30.0
SILENCE = 600.0  # Seconds without a beat after which a run on another machine counts as dead.

_current: ContextVar["Record | None"] = ContextVar("record", default=None)
_writing = threading.Lock()


@dataclass
class Record:
    """`graphs` has the digests of the snapshots that the run reads."""

    flow_run: str
    started: float = field(default_factory=time.time)
    beat: float = field(default_factory=time.time)
    graphs: list[str] = field(default_factory=list)

    @property
    def uri(self) -> str:
        return f"{workspace.store()}/running/{self.flow_run}.json"

    @property
    def _lock_file(self) -> Path:
        return workspace.folder("running") / f"{self.flow_run}.lock"

    def is_alive(self) -> bool:
        """Certain for a run in this workspace, whose process holds a lock. Otherwise by its last beat."""
        if not self._lock_file.exists():
            return time.time() - self.beat < SILENCE
        try:
            with FileLock(self._lock_file, timeout=0):
                if self._stored_beat() == self.beat:  # Otherwise the run has just ended in order.
                    self.beat = 0
                    self.write()  # The lock's file may go with the lock.
                return self.beat != 0
        except Timeout:
            return True

    def _stored_beat(self) -> float | None:
        return next((each.beat for each in records() if each.flow_run == self.flow_run), None)

    def write(self) -> None:
        with _writing, files.writing(self.uri) as file:
            file.write(json.dumps(asdict(self)).encode())

    def remove(self) -> None:
        archives.remove(self.uri)
        self._lock_file.unlink(missing_ok=True)


@contextmanager
def recorded(flow_run: str) -> Iterator[None]:
    """Keep a record for the block. After a failure it stays, since a server may have missed the end."""
    record, ended = Record(flow_run), threading.Event()

    def beat() -> None:
        while not ended.wait(BEAT):
            with suppress(Exception):  # The store may be back for the next one.
                record.beat = time.time()
                record.write()

    with FileLock(record._lock_file):
        try:
            record.write()
        except Exception as error:
            raise workspace.unusable_store(error) from error
        beating, token = threading.Thread(target=beat, daemon=True), _current.set(record)
        beating.start()
        finish = record.write
        try:
            yield
            finish = record.remove
        finally:
            _current.reset(token)
            ended.set()
            beating.join()
            record.beat = time.time() - SILENCE + BEAT  # Prefect has yet to record the failure itself.
            with suppress(Exception):
                finish()
            record._lock_file.unlink(missing_ok=True)


def claim(graph_digest: str) -> None:
    """Keep `prune` off a snapshot until this run ends."""
    if record := _current.get():
        record.graphs.append(graph_digest)
        record.write()


def records() -> list[Record]:
    filesystem, folder = files.locate(f"{workspace.store()}/running")
    found = []
    for path in filesystem.glob(f"{folder}/*.json"):
        with suppress(FileNotFoundError):
            found.append(Record(**json.loads(filesystem.cat_file(path))))
    return found
