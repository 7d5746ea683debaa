"""Measure the papers' accuracy tables again, beside the published figures."""

import argparse
from dataclasses import asdict

from gcn.published import DATASETS, TABLES, markdown

from ..reproduction import Reproduction
from . import options
from .output import Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_flags(parser, Reproduction)


def main(arguments: argparse.Namespace) -> Output:
    job = options.build(Reproduction, arguments)
    from ..services import services

    with services():
        from ..reproduce import reproduce

        tables = reproduce(job)
    rows = [
        {"table": table, "row": row.label, "dataset": dataset, "published": published and published / 100}
        | asdict(scores)
        for table, measured in tables.items()
        for row, each in zip(TABLES[table], measured, strict=True)
        for dataset, scores, published in zip(
            DATASETS, each, row.published or [None] * len(each), strict=True
        )
    ]
    return Output(
        "\n\n".join(markdown(TABLES[table], scores) for table, scores in tables.items()), {"rows": rows}
    )
