"""Graphs as immutable Parquet snapshots, in a folder or an object store. docs/store.md has the layout."""

from .loading import load, load_encoders, raw_columns
from .saving import save
from .snapshot import Snapshot, digest_of

__all__ = ["Snapshot", "digest_of", "load", "load_encoders", "raw_columns", "save"]
