"""Make a version the champion by hand."""

import argparse

from .output import Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="The registered model.")
    parser.add_argument("version", metavar="VERSION", type=int, help="The version's number.")


def main(arguments: argparse.Namespace) -> Output:
    from infra import promotion, registry

    name = registry.parse(arguments.name)[0]
    return describe(name, arguments.version, promotion.promote(name, arguments.version))


def describe(name: str, champion: int, before: int | None) -> Output:
    change = f", in place of version {before}" if before not in (None, champion) else ""
    data = {"name": name, "champion": champion, "previous": before}
    return Output(f"models:/{name}@champion is version {champion}{change}.", data)
