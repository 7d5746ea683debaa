"""Download a dataset's files into the workspace."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gcn import datasets
from infra import console, workspace

from .step import step


@step(name="fetch", task_run_name="fetch {name}")
def fetch(name: str) -> Path:
    """The folder with the dataset's checked files."""
    files = [file.name for file in datasets.find(name).files]
    with ExitStack() as shown:
        bar: Any = None

        def report(file: str, received: int, size: int | None) -> None:
            nonlocal bar
            bar = bar or shown.enter_context(console.progress(f"Downloading {name}"))
            bar((files.index(file) + (received / size if size else 0)) / len(files))

        return datasets.fetch(name, workspace.downloads(), workspace.mirror(), report)
