"""The one error that callers are meant to show as it is."""


class InputError(ValueError):
    """A mistake in what the user gave. The message names the cause and the way out; retrying cannot help."""
