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
from difflib import get_close_matches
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


class _Version(argparse.Action):
    """argparse's own action needs the number beforehand, and looking it up would slow every command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> NoReturn:
        from importlib.metadata import version

        print(f"gcnflow {version('gcnflow')}")
        parser.exit()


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
    parser = _Parser(
        prog="gcnflow",
        description="Label the rest of a graph from a few labelled nodes.",
        epilog="Start with `gcnflow run digits`. `gcnflow COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="Print the version.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name}", __name__)
        subparser = subparsers.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(subparser)
        subparser.set_defaults(main=module.main)
        subparser.add_argument("--json", action="store_true", help="Print the result as one JSON object.")
    arguments, unknown = parser.parse_known_args((sys.argv[1:] if argv is None else argv) or ["--help"])
    if unknown:
        command = subparsers.choices[arguments.command]
        raise InputError(f"{_unexpected(unknown[0], command)} See `{command.prog} --help`.")
    return arguments


def _unexpected(word: str, command: argparse.ArgumentParser) -> str:
    """What is wrong with a word that the command has no place for, and what was probably meant."""
    from gcn.recipes import RECIPES

    flags = [flag for action in command._actions for flag in action.option_strings]
    if not word.startswith("-"):
        hint = " Tables go after --edges and --nodes, and lists are written a,b." * ("--edges" in flags)
        return f"Extra argument {word!r}.{hint}"
    flag = word.partition("=")[0]
    field = flag.lstrip("-").replace("-", "_")
    if "--set" in flags and any(field in vars(recipe) for recipe in RECIPES.values()):
        return f"Unknown option {flag!r}. For a recipe's field, write --set {field}=VALUE."
    hint = "".join(f" Did you mean {close}?" for close in get_close_matches(flag, flags, 1, 0.75))
    return f"Unknown option {flag!r}.{hint}"
