"""What the store and the workspace hold that no model version and no running job needs."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from gcn import files
from gcn.store.snapshot import MANIFEST

from . import archives, registry, running, tracking, workspace

# A run has scratch files a little before it has its record.
_SCRATCH_MARGIN = 3600.0


@dataclass(frozen=True)
class Entry:
    """A file or folder, with the time of its last change."""

    uri: str
    size: int
    changed: float

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]


def prune(age: float, dry_run: bool = False) -> Iterator[Entry]:
    """Remove what is not needed and has not changed for `age` seconds, and give each as it goes."""
    store, before = workspace.store(), time.time() - age
    snapshots, fits = (
        _entries(f"{store}/graphs", 2),
        {each.name: each for each in _entries(f"{store}/fits", 1)},
    )
    needed = _newest(snapshots) | _registered()
    for digest in sorted({each.name for each in snapshots} | fits.keys()):
        entries = [each for each in (*snapshots, *fits.values()) if each.name == digest]
        if digest in needed or (digest in fits and _is_another_registrys(digest)):
            entries = [e for e in _entries(f"{store}/fits/{digest}", 1) if e.name.endswith(".checkpoints")]
        # Claims are read last, so that a run which has only just started is seen.
        if entries and max(each.changed for each in entries) < before and digest not in _claimed():
            yield from (_removed(each, dry_run) for each in entries)

    starts = [record.started for record in running.records() if record.is_alive()]
    before = min(before, min([time.time(), *starts]) - _SCRATCH_MARGIN)
    for folder in (f"{store}/scratch", f"{store}/drafts", str(workspace.folder("scratch"))):
        yield from (_removed(each, dry_run) for each in _entries(folder, 1) if each.changed < before)


def _newest(snapshots: list[Entry]) -> set[str]:
    """Each graph's last whole snapshot, which scoring jobs read by the graph's name."""
    whole = (each for each in snapshots if archives.exists(f"{each.uri}/{MANIFEST}"))
    in_order = sorted(whole, key=lambda each: each.changed)
    return set({each.uri.rpartition("/")[0]: each.name for each in in_order}.values())


def _registered() -> set[str]:
    versions = tracking.pages(tracking.client().search_model_versions)
    return {version.tags.get(registry.GRAPH_DIGEST, "") for version in versions}


def _is_another_registrys(digest: str) -> bool:
    """Trained on, yet unknown here: another MLflow shares the store, and may have a version of it."""
    return (
        next(tracking.search(f"tags.`{registry.GRAPH_DIGEST}` = '{digest}'", deleted_too=True), None) is None
    )


def _claimed() -> set[str]:
    return {digest for record in running.records() if record.is_alive() for digest in record.graphs}


def _entries(folder: str, depth: int) -> list[Entry]:
    """What lies `depth` levels below the folder."""
    filesystem, root = files.locate(folder)
    found = defaultdict(list)
    for path, details in filesystem.find(root, detail=True).items():
        if details["type"] == "file" and len(parts := path.removeprefix(f"{root}/").split("/")) >= depth:
            changed = details.get("mtime") or details.get("LastModified") or filesystem.modified(path)
            seconds = changed if isinstance(changed, int | float) else changed.timestamp()
            found["/".join([folder, *parts[:depth]])].append((details["size"], seconds))
    return [Entry(uri, sum(s for s, _ in each), max(t for _, t in each)) for uri, each in found.items()]


def _removed(entry: Entry, dry_run: bool) -> Entry:
    if not dry_run:
        filesystem, path = files.locate(entry.uri)
        if filesystem.exists(f"{path}/{MANIFEST}"):  # First, so that nobody reads half a snapshot.
            filesystem.rm_file(f"{path}/{MANIFEST}")
        if filesystem.exists(path):
            filesystem.rm(path, recursive=True)
    return entry
