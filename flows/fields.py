"""The forms that flags, job files and Python give to one field, for validators that run before its own."""

from pathlib import Path


def comma_separated(value: object) -> object:
    return [each.strip() for each in str(value).split(",")] if isinstance(value, str | int) else value


def path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value
