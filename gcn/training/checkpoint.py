"""Saving a long training now and then, so that a rerun carries on where it was cut off."""

import time
import uuid

from fsspec.core import url_to_fs
from safetensors.torch import load, save
from torch import Tensor, tensor

INTERVAL = 60.0  # seconds


class Checkpoints:
    """One file for each phase of one group of seeds, in `folder`, which is a path, a URL or None.

    Training repeats exactly, so a phase that has no file is simply trained again.
    """

    def __init__(self, folder: str | None) -> None:
        self._place = url_to_fs(folder) if folder else None
        self._started = self._saved = time.monotonic()

    def load(self, phase: int, state: dict[str, Tensor]) -> int:
        """Fill `state` from the phase's file, and say how many epochs that covers."""
        if self._place is None or not self._place[0].exists(self._path(phase)):
            return 0
        stored = load(self._place[0].cat_file(self._path(phase)))
        for name, value in state.items():
            value.copy_(stored[name])
        return int(stored["epochs"])

    def save_if_due(self, phase: int, state: dict[str, Tensor], epochs: int) -> None:
        if time.monotonic() - self._saved >= INTERVAL:
            self._save(phase, state, epochs)

    def finish(self, phase: int, state: dict[str, Tensor], epochs: int) -> None:
        if time.monotonic() - self._started >= INTERVAL / 4:
            self._save(phase, state, epochs)

    def _save(self, phase: int, state: dict[str, Tensor], epochs: int) -> None:
        if self._place is not None:
            files, folder = self._place
            draft = f"{folder}/{uuid.uuid4().hex}.draft"
            files.makedirs(folder, exist_ok=True)
            files.pipe_file(draft, save({**state, "epochs": tensor(epochs)}))
            files.mv(draft, self._path(phase))
        self._saved = time.monotonic()

    def _path(self, phase: int) -> str:
        assert self._place is not None
        return f"{self._place[1]}/phase-{phase}.safetensors"
