"""How tables are to be read as a graph."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..errors import InputError

Column = str | int
"""A column's name, or its position from 1."""


@dataclass(frozen=True)
class TableOptions:
    """The command line's table options, under the same names. docs/own-data.md explains each."""

    label: Column | None = None
    id: Column | None = None
    source: Column | None = None
    target: Column | None = None
    weight: Column | None = None
    split: Column | None = None
    features: Sequence[Column] = ()
    ignore: Sequence[Column] = ()
    categorical: Sequence[Column] = ()
    directed: bool = False
    unknown_nodes: Literal["error", "drop", "add"] = "error"
    edge_header: bool | None = None
    node_header: bool | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    encoding: str = "utf-8"

    def tidied(self) -> "TableOptions":
        """The same options with every column as text, so that equal ones give equal digests."""
        changes: dict[str, Any] = {}
        for name in ("label", "id", "source", "target", "weight", "split"):
            changes[name] = None if getattr(self, name) is None else str(getattr(self, name))
        for name in ("features", "ignore", "categorical"):
            columns = getattr(self, name) or ()
            changes[name] = tuple(map(str, [columns] if isinstance(columns, Column) else columns))
        return replace(self, **changes)

    def check(self, has_nodes: bool) -> None:
        for name in ("label", "id", "split", "features", "ignore", "categorical"):
            if getattr(self, name) and not has_nodes:
                raise InputError(
                    f"--{name} names a column of the node table. Pass that table as --nodes FILE."
                )
        if self.split and not self.label:
            raise InputError("--split divides the labelled nodes, so it needs --label.")
        if self.unknown_nodes not in ("error", "drop", "add"):
            raise InputError(f"--unknown-nodes must be error, drop or add, not {self.unknown_nodes!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , and not {self.decimal!r}.")
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}. Try cp1252 or utf-16.") from None
