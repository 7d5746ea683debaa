"""Restore the champion before this one."""

import argparse

from .output import Output
from .promote import describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="The registered model.")


def main(arguments: argparse.Namespace) -> Output:
    from infra import promotion, registry

    name = registry.parse(arguments.name)[0]
    return describe(name, *promotion.rollback(name))
