"""The `gcnflow` command. Each subcommand is a module with `add_arguments(parser)` and `main(arguments)`.

Those modules import nothing heavy until `main` runs, so that help and most errors come at once.
"""

import argparse
import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import NoReturn

from gcn.errors import InputError
from infra.faults import Fault

COMMANDS = (
    "run",
    "prepare",
    "predict",
    "promote",
    "rollback",
    "reproduce",
    "ui",
    "deploy",
    "serve",
    "worker",
    "prune",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    """Status 0 is success, 2 a mistake in the input, 130 an interruption and 1 any other failure."""
    # Prefect's logs still reach its server. On the terminal they would bury ours under tracebacks.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments = parse(argv)
        with redirect_stdout(sys.stderr):  # Libraries print too, and standard output is for the result.
            output = arguments.main(arguments)
    except InputError as error:
        print(f"gcnflow: {error}", file=sys.stderr)
        return 2
    except Fault as error:
        print(f"gcnflow: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("gcnflow: Interrupted. The same command continues from the finished steps.", file=sys.stderr)
        return 130
    print(json.dumps(output.data) if arguments.json else output.text)
    return 0


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="gcnflow", description="Label the rest of a graph from a few labelled nodes.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name}", __name__)
        subparser = subparsers.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(subparser)
        subparser.set_defaults(main=module.main)
        subparser.add_argument("--json", action="store_true", help="Print the result as one JSON object.")
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        subparsers.choices[arguments.command].error(f"unknown option or extra argument {unknown[0]!r}")
    return arguments
