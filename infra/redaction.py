"""Keeping passwords, keys and signed addresses out of whatever Prefect or MLflow stores."""

import os
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gcn.errors import InputError

_SECRET = r"secret|password|token|auth_string|(?:api|access|account)_?key"
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/\s]*:[^/\s]*|[^/\s]{20,})@")
_QUERY = re.compile(r"(://[^\s?]*\?)([^\s'\"]+)")
# A short value under a harmless name, as in ?format=csv, is no secret. Nor is the view in MLflow's links.
_SIGNED = re.compile(
    rf"({_SECRET}|sig|key|auth|credential|code)[^=&]*=|(?<!workflowType)=[^&]{{16}}", re.IGNORECASE
)
_SHORTEST = 8  # Replacing a shorter value would garble innocent text.


def redacted(value: Any) -> Any:
    """Text, or JSON that holds text, with *** for a URL's credentials and for the environment's secrets."""
    if isinstance(value, dict):
        return {key: redacted(each) for key, each in value.items()}
    if isinstance(value, list):
        return [redacted(each) for each in value]
    if not isinstance(value, str):
        return value
    for name, secret in os.environ.items():
        if len(secret) >= _SHORTEST and re.search(rf"({_SECRET})$", name, re.IGNORECASE):
            value = value.replace(secret, "***")
    return without_credentials(value)


def without_credentials(text: str) -> str:
    text = _CREDENTIALS.sub("***@", text)
    return _QUERY.sub(lambda url: f"{url[1]}***" if _SIGNED.search(url[2]) else url[0], text)


@contextmanager
def redacting_errors() -> Iterator[None]:
    """Prefect stores an error with its whole chain of causes, where libraries quote the URLs they open."""
    try:
        yield
    except Exception as error:
        told = "".join(traceback.format_exception(error))
        if redacted(told) == told:
            raise
        mistake = isinstance(error, InputError)
        raise (InputError(redacted(str(error))) if mistake else RuntimeError(redacted(told))) from None
