"""The largest input that is accepted. docs/own-data.md gives the reason for each."""

from .errors import InputError

MAX_NODES = 100_000_000
MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_CELL_BYTES = 1 << 20
# Inside this range, sums of weights and products of degrees stay finite in float32.
MIN_WEIGHT = 1e-25
MAX_WEIGHT = 1e25

FEWER_COLUMNS = "Put wide features in one list column."


def check_limit(count: int, limit: int, what: str, way_out: str = "") -> None:
    if count > limit:
        raise InputError(f"There are {count:,} {what}, and the limit is {limit:,}. {way_out}".strip())
