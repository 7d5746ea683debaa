"""Names that follow from content, so that equal work is recognised and different work never collides."""

import hashlib
import json
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def digest(*values: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


@cache
def library() -> str:
    """Of gcn, which decides what training produces."""
    return _of_package("gcn")


@cache
def code() -> str:
    """Of the whole pipeline, which also decides what is selected and how it is packaged."""
    return digest(library(), *map(_of_package, ("infra", "tasks", "flows")))


def _of_package(name: str) -> str:
    files = (ROOT / name).rglob("*.py")
    return digest({file.relative_to(ROOT).as_posix(): file.read_text("utf-8") for file in files})
