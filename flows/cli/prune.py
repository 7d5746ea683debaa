"""Remove old snapshots and scratch files that no model version and no running job needs."""

import argparse

from gcn.errors import InputError

from .output import Output

DAY = 24 * 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--older-than", type=float, default=7, metavar="DAYS", help="Keep what is younger. Default: 7."
    )
    parser.add_argument("--dry-run", action="store_true", help="List it all, and remove nothing.")


def main(arguments: argparse.Namespace) -> Output:
    if not arguments.older_than >= 0:
        raise InputError("--older-than takes a number of days, from 0.")
    from dask.utils import format_bytes

    from infra import pruning

    removed = list(pruning.prune(arguments.older_than * DAY, arguments.dry_run))
    uris, size = [entry.uri for entry in removed], sum(entry.size for entry in removed)
    total = f"{'Would free' if arguments.dry_run else 'Freed'} {format_bytes(size)}."
    text = "\n".join([*uris, total if removed else "Nothing to remove."])
    return Output(text, {"removed": uris, "bytes": size, "dry_run": arguments.dry_run})
