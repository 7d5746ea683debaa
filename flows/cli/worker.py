"""Join a Dask cluster with a worker for each GPU of this machine, or with CPU workers."""

import argparse
import asyncio
import os

from gcn.errors import InputError

from .output import Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scheduler", nargs="?", help="Its address. By default DASK_SCHEDULER_ADDRESS.")
    parser.add_argument("--processes", type=_count, help="Start this many CPU workers, and use no GPU.")
    parser.add_argument("--threads", type=_count, help="For each worker. By default its share of the cores.")
    parser.add_argument("--name", help="The workers' name in logs. By default the host's and the process id.")
    parser.add_argument(
        "--host", help="The address to listen on. By default that which reaches the scheduler."
    )
    parser.add_argument(
        "--resource", type=_resource, action="append", default=[], metavar="NAME=N", help="A Dask resource."
    )


def main(arguments: argparse.Namespace) -> Output:
    scheduler = arguments.scheduler or os.environ.get("DASK_SCHEDULER_ADDRESS")
    if not scheduler:
        raise InputError(
            "Name the Dask scheduler, as in `gcnflow worker tcp://HOST:8786`, or set DASK_SCHEDULER_ADDRESS. "
            "`dask scheduler` starts one. On a single machine, `gcnflow run` needs neither."
        )
    from infra import worker

    gpus = [] if arguments.processes else worker.visible_gpus()
    resources = dict(arguments.resource)
    processes = worker.layout(arguments.name, gpus, arguments.processes or 1, arguments.threads, resources)
    asyncio.run(worker.serve(scheduler, processes, arguments.host))
    return Output("Stopped.", {})


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def _resource(text: str) -> tuple[str, float]:
    name, _, amount = text.partition("=")
    return name, float(_count(amount))
