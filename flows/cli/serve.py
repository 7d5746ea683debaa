"""Run the deployed jobs on their schedules, and serve the UIs."""

import argparse

from . import deploy, ui
from .output import Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    deploy.add_pool(parser)
    ui.add_ports(parser)


def main(arguments: argparse.Namespace) -> Output:
    from infra import local_servers

    return ui.serve(arguments, worker=lambda: local_servers.prefect_worker(arguments.pool))
