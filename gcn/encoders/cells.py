"""Typed values from cells as people write them. A cell that cannot be read becomes null."""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError

MISSING = ("na", "n/a", "#n/a", "nan", "null", "<na>", "nat")
# These can be a class or a category, but never a number, a date or a truth value.
_SPREADSHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_PLACEHOLDERS = pa.array([*MISSING, *_SPREADSHEET_ERRORS, "none", "missing", "unknown", "--", *"-–—?."])
_TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
_NUMBER = r"^[+-]?(([1-9]\d?\d?([{1}]\d\d\d?)*[{1}]\d\d\d|\d+)([{0}]\d*)?|[{0}]\d+)([eE][+-]?\d+)?$"
_WHOLE = re.compile(r"^(-?\d+)[.,]00?$")
_OTHER_MARK = {".": ",", ",": "."}
_DAY_AND_MONTH = r"^(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)[-/.] ?(?P<rest>\d\d(?:\d\d)?\b)"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d\d(\d\d)?"
    rf"|([a-z]+, )?{_MONTH} \d\d?\w*,? \d{{4}}"
    rf"|([a-z]+,? )?\d\d?\w*[- ]{_MONTH}[- ,]+\d\d(\d\d)?)(,?[ T]\d\d?:\d\d.*)?$"
)
_DAYS_UNTIL_1970 = 25_569
TIMESTAMP = pa.timestamp("us")


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array with no dictionary, in which text is `string`, trimmed, and null where empty."""
    array = column
    if isinstance(column, pa.ChunkedArray):
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.type not in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        return array
    array = array.cast(pa.string())
    data = text_bytes(array).view(np.int8)
    # Most ids are bare ASCII, which a glance at the bytes shows far sooner than trimming would.
    if data.min(initial=127) > ord(" ") and ord("\\") not in data and pc.min(pc.binary_length(array)).as_py():
        return array
    array = pc.utf8_trim_whitespace(array)
    empty = pc.or_(pc.equal(array, ""), pc.equal(array, "\\N"))
    return pc.if_else(empty, None, array) if empty.true_count else array


def text_offsets(array: pa.Array) -> NDArray[Any]:
    kind = np.int32 if array.type == pa.string() else np.int64
    return np.frombuffer(array.buffers()[1], kind)[array.offset : array.offset + len(array) + 1]


def text_bytes(array: pa.Array) -> NDArray[np.uint8]:
    """The bytes of all cells, end to end."""
    if not len(array) or array.buffers()[2] is None:
        return np.empty(0, np.uint8)
    offsets = text_offsets(array)
    return np.frombuffer(array.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]


def is_text(array: pa.Array) -> bool:
    return bool(array.type == pa.string())


def is_list(array: pa.Array) -> bool:
    return hasattr(array.type, "value_field")


def text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Any plain value as text. A whole number reads the same whether it is an integer or a float."""
    array = plain(column)
    if pa.types.is_floating(array.type):
        wide = array.cast(pa.float64())
        whole = pc.and_(pc.equal(wide, pc.floor(wide)), pc.less(pc.abs(wide), 2.0**63))
        integers = pc.if_else(whole, wide, None).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(pc.is_nan(wide), None, pc.coalesce(integers, array.cast(pa.string())))
    if isinstance(array.type, pa.UuidType):
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    try:
        return array.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"values of the type {array.type} cannot be read as text") from None


def folded(array: pa.Array) -> pa.DictionaryArray:
    """Categories in one spelling, whatever their letter case, their spaces and the form of their accents.

    pandas and spreadsheets also write 1.0 for 1.
    """
    distinct = array.dictionary_encode()
    spellings = [
        _WHOLE.sub(r"\1", " ".join(normalize("NFC", value.casefold()).split()))
        for value in distinct.dictionary.to_pylist()
    ]
    return pa.DictionaryArray.from_arrays(distinct.indices, pa.array(spellings, pa.string()))


def without_placeholders(array: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.utf8_lower(array), _PLACEHOLDERS), None, array)


def matches(array: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(array, pattern)


def booleans(array: pa.Array) -> pa.Array:
    return pa.array(_TRUTH.values()).take(pc.index_in(pc.utf8_lower(array), pa.array(_TRUTH.keys())))


def numbers(array: pa.Array, decimal: str | None = ".") -> pa.Array:
    """Floats from text. `decimal` settles only what the cells themselves leave open, such as 1,234."""
    if decimal == ".":
        try:
            return array.cast(pa.float64())
        except pa.ArrowInvalid:
            pass
    bare, mark = _bare(array), decimal_mark(array, decimal)
    valid = pc.or_(matches(bare, _number(mark)), matches(bare, r"(?i)^[+-]?inf(inity)?$"))
    digits = pc.replace_substring(pc.if_else(valid, bare, None), _OTHER_MARK[mark], "")
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return pc.if_else(pc.ends_with(array, "%"), pc.divide(values, 100), values)


def decimal_mark(array: pa.Array, default: str | None) -> str:
    if mark := decimal_evidence(array) or default:
        return mark
    bare = _bare(array)
    open_cells = array.filter(pc.and_(matches(bare, "[.,]"), matches(bare, _number("."))))
    if len(open_cells):
        raise InputError(
            f"the mark in {open_cells[0].as_py()!r} could be a decimal mark or separate thousands. "
            "Pass --decimal . or --decimal ,"
        )
    return "."


def decimal_evidence(array: pa.Array) -> str | None:
    """The decimal mark under which more of the cells are numbers, if there is one."""
    bare = _bare(array)
    point, comma = (matches(bare, _number(mark)).true_count for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def dates(array: pa.Array, day_first: bool | None) -> pa.Array:
    """Times in UTC from text. `day_first` settles only what the cells leave open, such as 01/02/2024."""
    for kind in TIMESTAMP, pa.timestamp("us", "UTC"):
        try:
            return array.cast(kind).cast(TIMESTAMP)
        except pa.ArrowInvalid:
            pass
    spelled = pc.if_else(matches(array, _DATE), array, None)
    if spelled.null_count == len(spelled):
        return pa.nulls(len(array), TIMESTAMP)
    import pandas as pd

    order = r"\3/\1/\4" if is_day_first(spelled, day_first) else r"\1/\3/\4"
    distinct = pc.replace_substring_regex(spelled, _DAY_AND_MONTH, order).dictionary_encode()
    parsed = pd.to_datetime(distinct.dictionary.to_pylist(), format="mixed", errors="coerce", utc=True)
    return pa.array(parsed).cast(TIMESTAMP, safe=False).take(distinct.indices)


def day_numbers(array: pa.Array) -> pa.Array:
    """Times from a spreadsheet's count of days, from 1927 to 2119. Neither 2024 nor 99999 is meant as one."""
    counts = pc.if_else(matches(array, r"^[1-7]\d{4}([.,]\d+)?$"), array, None)
    days = pc.subtract(pc.replace_substring(counts, ",", ".").cast(pa.float64()), _DAYS_UNTIL_1970)
    return pc.round(pc.multiply(days, 86_400)).cast(pa.int64()).cast(pa.timestamp("s")).cast(TIMESTAMP)


def is_day_first(array: pa.Array, default: bool | None) -> bool | None:
    fields = pc.extract_regex(array, _DAY_AND_MONTH)
    written, fields = array.filter(fields.is_valid()), fields.drop_null()
    first, second = (fields.field(name).cast(pa.int8()) for name in ("first", "second"))
    days, months = pc.greater(first, 12).true_count, pc.greater(second, 12).true_count
    open_cells = written.filter(pc.not_equal(first, second))
    if days and months:
        raise InputError("some dates have the day first and others the month. Write them as YYYY-MM-DD")
    if days or months:
        return bool(days)
    if default is not None or not len(open_cells):
        return default
    if fields.field("mark")[0].as_py() == ".":
        return True
    raise InputError(
        f"{open_cells[0].as_py()!r} could have the day or the month first. "
        "Write dates as YYYY-MM-DD, or train with --day-first or --no-day-first"
    )


def lists(array: pa.Array) -> pa.Array:
    """Lists of text from cells such as [1, 2], [1. 2.], {1,2} or ['a', 'b']."""
    inner = pc.utf8_trim(pc.if_else(matches(array, r"(?s)^[\[{].*[\]}]$"), array, None), "[]{} \r\n")
    spaced = not matches(inner, ",").true_count and not matches(inner, "['\"]").true_count
    split = pc.utf8_split_whitespace(inner) if spaced else pc.split_pattern(inner, ",")
    split = pc.if_else(pc.equal(inner, ""), pa.scalar([], split.type), split)
    return with_items(split, pc.utf8_trim(split.flatten(), " '\"\r\n"))


def with_items(array: pa.Array, items: pa.Array) -> pa.Array:
    """Lists of the same lengths as those in `array`, over other items."""
    lengths = pc.list_value_length(array).fill_null(0).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])
    return pa.ListArray.from_arrays(offsets, items, mask=array.is_null())


def unread(written: pa.Array, typed: pa.Array) -> pa.Array:
    """The cells that hold something, but gave no typed value."""
    if typed.null_count == written.null_count:
        return written[:0]
    return without_placeholders(written.filter(typed.is_null())).drop_null()


def _number(mark: str) -> str:
    return _NUMBER.format(mark, _OTHER_MARK[mark])


def _bare(array: pa.Array) -> pa.Array:
    """Numbers without currency signs, per cent signs, or spaces between thousands."""
    array = pc.replace_substring_regex(pc.utf8_normalize(array, "NFKC"), r"\pZ?[\p{Sc}%]\pZ?", "")
    array = pc.replace_substring_regex(array, r"[\pZ'’](\d\d\d)", r"\1")
    return pc.replace_substring_regex(array, r"^(?:\((.*)\)|−(.*)|(.*\d)-)$", r"-\1\2\3")
