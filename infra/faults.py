"""Failures that are not the user's mistake, and that one message explains better than a traceback."""


class Fault(RuntimeError):
    """Trying again at once would not help."""


class PassingFault(Fault):
    """Worth another try."""
