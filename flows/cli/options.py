"""A pydantic model's fields as flags and as the keys of a job file, so that a new field is a new option."""

import argparse
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from gcn.errors import InputError

M = TypeVar("M", bound=BaseModel)
FILE_KEYS = ("edges", "nodes", "out")
NAME_OR_PATH_KEYS = ("dataset", "graph")
_PLACEHOLDERS = {
    **dict.fromkeys(FILE_KEYS, "FILE"),
    **dict.fromkeys(("label", "id", "source", "target", "weight", "split"), "COLUMN"),
    "model": "RECIPE",
    "seeds": "N",
    "budget": "SECONDS",
    "graph": "URI|NAME",
    "top_k": "K",
}


def add_flags(parser: argparse.ArgumentParser, model: type[BaseModel], positional: str = "") -> None:
    """With `positional`, the first field is an argument that the help shows under that name."""
    for name, field in model.model_fields.items():
        kinds = list(_kinds(field.annotation))
        options: dict[str, Any] = {
            "default": argparse.SUPPRESS,
            "help": (field.description or "").replace("%", "%%"),
        }
        if positional and name == _first(model):
            parser.add_argument(name, nargs="?", metavar=positional, **options)
            continue
        if dict in kinds:
            options |= {"action": "append", "type": _assignment, "metavar": "FIELD=VALUE"}
        elif list in kinds or tuple in kinds:
            options |= {"action": "extend", "type": _items, "metavar": "A,B"}
        elif bool in kinds:
            options |= {"action": argparse.BooleanOptionalAction}
        elif Literal in kinds:
            options |= {"metavar": "|".join(kind for kind in kinds if isinstance(kind, str))}
        if name in _PLACEHOLDERS:
            options["metavar"] = _PLACEHOLDERS[name]
        if field.default and not field.is_required():
            default = ",".join(field.default) if isinstance(field.default, list) else field.default
            options["help"] += f" Default: {default}."
        parser.add_argument(_flag(name), **options)


def build(model: type[M], arguments: argparse.Namespace) -> M:
    """The model that the flags describe. If the first argument is a job file, they override its keys."""
    flags = {name: value for name, value in vars(arguments).items() if name in model.model_fields}
    first = _first(model)
    file = flags.pop(first) if str(flags.get(first)).lower().endswith((".yaml", ".yml")) else None
    values = read_job_file(Path(file)) if file else {}
    for name, value in flags.items():
        if dict in _kinds(model.model_fields[name].annotation):
            value = (values[name] if isinstance(values.get(name), dict) else {}) | dict(value)
        values[name] = value
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0]) if problem["loc"] else None
        place = _flag(key) if key in flags and key != first else ": ".join(filter(None, (file, key)))
        message = _explain(problem, model)
        raise InputError(f"{place}: {message}" if place and key != first else message) from None


def read_job_file(path: Path) -> dict[str, Any]:
    """Its keys, spelt as fields. Relative paths in it start from its folder."""
    # YAML 1.2: a column called "no" stays text, 1e-3 is a number, and a repeated key is an error.
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the job file {path}: {error.strerror}.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML: {cause}."
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold keys and values, such as `dataset: cora`.")
    values = {str(key).replace("-", "_"): value for key, value in content.items()}
    for key in (*NAME_OR_PATH_KEYS, *FILE_KEYS):
        value = values.get(key)
        if isinstance(value, str) and "://" not in value and (key in FILE_KEYS or "/" in value):
            values[key] = str(path.absolute().parent / Path(value).expanduser())
    return values


def _first(model: type[BaseModel]) -> str:
    """The field that is given without a flag."""
    return next(iter(model.model_fields))


def _explain(problem: Mapping[str, Any], model: type[BaseModel]) -> str:
    if problem["type"] == "extra_forbidden":
        close = get_close_matches(problem["loc"][0], model.model_fields, 1)
        return "Unknown key. " + (
            f"Did you mean {close[0]}?" if close else f"Use {', '.join(model.model_fields)}."
        )
    if problem["type"] == "missing":
        name = problem["loc"][0]
        return f"Name the {name}: {model.model_fields[name].description}"
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    return f"{problem['msg']}, not {problem['input']!r}."


def _kinds(annotation: Any) -> Iterator[Any]:
    """The types that an annotation mentions, such as list, str and None for `list[str] | None`."""
    yield get_origin(annotation) or annotation
    for argument in get_args(annotation):
        yield from _kinds(argument)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected FIELD=VALUE, such as epochs=50, not {text!r}")
    return name.strip(), value.strip()
