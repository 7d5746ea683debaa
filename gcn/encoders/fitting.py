"""Choosing each column's encoder from its values, and fitting it. Labels play no part."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from ..listing import listed
from ..matrices import mostly_zero
from . import Encoders, cells, naming
from .columns import (
    TEXT_BUCKETS,
    Boolean,
    Category,
    Date,
    Encoder,
    Number,
    Tags,
    Text,
    Vector,
    count,
    days,
    hashed_words,
    signed_log,
)

MOST_CATEGORIES = 2_000
MOST_WORDS = 10_000
_FEW_VALUES = 20
_GLANCE = 200
_DENSITY_ROWS = 500
_NAMES_A_THING = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|idx|index|zip|zipcode|postcode|code)$)"
    r"|[a-z](Id|ID)$|^\(column 1\)$|^Unnamed: 0$|^__index_level_0__$"
)
_IDENTIFIER, _CONSTANT, _UNUSABLE = "identifiers", "empty or constant", "unusable"


@dataclass(frozen=True)
class Choices:
    """What the user has said. Columns that were `chosen` are never left out as identifiers."""

    chosen: bool = False
    categorical: Sequence[str] = ()
    decimal: str | None = "."
    day_first: bool | None = None


def fit(table: pa.Table, choices: Choices) -> tuple[Encoders, list[str]]:
    """Encoders for a table's columns, and notes that say what became of each."""
    fitted, outcomes = [], defaultdict(list)
    for name, column in zip(table.column_names, table.columns, strict=True):
        with naming(name):
            outcome = _fit_column(name, cells.plain(column), choices)
        if isinstance(outcome, Encoder) and outcome.width:
            fitted.append(outcome)
            outcomes[f"Features from {outcome.kind} columns"].append(name)
        else:
            outcomes[f"Left out as {outcome if isinstance(outcome, str) else _IDENTIFIER}"].append(name)
    encoders = Encoders(tuple(sorted(fitted, key=lambda encoder: encoder.sparse)), sparse=True)
    some = table.take(np.arange(0, len(table), max(1, len(table) // _DENSITY_ROWS)))
    notes = [f"{what}: {listed(names)}." for what, names in sorted(outcomes.items())]
    return replace(encoders, sparse=mostly_zero(encoders.encode(some))), notes


def _fit_column(name: str, array: pa.Array, choices: Choices) -> Encoder | str:
    """An encoder, or the reason why there is none."""
    kind = array.type
    if array.null_count == len(array):
        return _CONSTANT
    if cells.is_list(array):
        return _UNUSABLE if pa.types.is_nested(kind.value_type) else _fit_lists(name, array)
    if pa.types.is_nested(kind) or "binary" in str(kind):
        return _UNUSABLE
    if name in choices.categorical:
        return _fit_category(name, cells.text(array))
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _fit_date(Date(name), array)
    if pa.types.is_boolean(kind):
        return _fit_number(Boolean(name), array, choices)
    if cells.is_text(array) or isinstance(kind, pa.UuidType):
        return _fit_written(name, cells.text(array), choices)
    return _fit_number(Number(name), array, choices)


def _fit_written(name: str, array: pa.Array, choices: Choices) -> Encoder | str:
    values = pc.unique(array)
    # This spares thousands of columns the tests below.
    if len(values) <= 2 and set(values.to_pylist()) <= {"0", "1"}:
        return _fit_number(Boolean(name), array, choices)
    values = cells.without_placeholders(values).drop_null()
    glance = values[:_GLANCE]
    if not len(values):
        return _CONSTANT
    if not cells.booleans(values).null_count:
        return _fit_number(Boolean(name), array, choices)
    if not cells.lists(glance).null_count and not cells.lists(values).null_count:
        return _fit_lists(name, cells.lists(array))
    filled = len(array) - array.null_count
    may_mix = _are_few(values, filled) or bool(_NAMES_A_THING.search(name))
    # 02134 is a code, not a quantity.
    if _mostly(cells.numbers(glance)) and not cells.matches(values, r"^0\d+$").true_count:
        number = Number(name, decimal=cells.decimal_mark(values, choices.decimal))
        if _all_read(values, cells.numbers(values, number.decimal), "numbers", may_mix):
            return _fit_number(number, array, choices)
    elif _mostly(cells.dates(glance, day_first=True)):
        date = Date(name, day_first=cells.is_day_first(values, choices.day_first))
        if _all_read(values, cells.dates(values, date.day_first), "dates", may_mix):
            return _fit_date(date, array)
    return _fit_words(name, array, values, choices)


def _fit_words(name: str, array: pa.Array, values: pa.Array, choices: Choices) -> Encoder | str:
    """Identifiers, free text or a category, going by the distinct `values`."""
    if len(values) <= 10 * MOST_CATEGORIES:  # Among more, a few other spellings decide nothing.
        values = pc.unique(cells.folded(values).dictionary)
    filled = len(array) - array.null_count
    repeating = _are_few(values, filled)
    wordy = cells.matches(values, r"\S[\s|;,]+\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]").true_count
    if wordy < 0.1 * len(values) and len(values) > 0.9 * filled and not repeating:
        return _fit_text(name, array) if choices.chosen else _IDENTIFIER
    listing = cells.matches(values, r"\S[|;]\S").true_count > 0.3 * len(values)
    prose = pc.mean(pc.count_substring(values, " ")).as_py() >= 4 or len(values) > filled / 2
    if listing or (prose and wordy >= 0.1 * len(values) and not repeating):
        return _fit_text(name, array)
    return _fit_category(name, array)


def _are_few(values: pa.Array, filled: int) -> bool:
    return len(values) <= _FEW_VALUES and len(values) < filled


def _mostly(typed: pa.Array) -> bool:
    return bool(typed.null_count < len(typed) / 2)


def _all_read(values: pa.Array, typed: pa.Array, what: str, may_mix: bool) -> bool:
    """Whether all values were read. Codes, and a few values such as 1, 2, 3 and 4+, `may_mix` kinds."""
    unread = cells.unread(values, typed)
    if len(unread) and not may_mix:
        raise InputError(
            f"most cells are {what}, but {unread[0].as_py()[:80]!r} is not. "
            "Correct it, or pass the column to --categorical or --ignore"
        )
    return not len(unread)


def _fit_number(encoder: Number, array: pa.Array, choices: Choices) -> Encoder | str:
    everything = encoder.typed(array).to_numpy(zero_copy_only=False)
    values = everything[np.isfinite(everything)].clip(-1e100, 1e100)  # so that squares stay finite
    distinct, gaps = np.unique(values), len(values) < len(everything)
    if len(distinct) + gaps < 2:
        return _CONSTANT
    if np.isin(distinct, (0, 1)).all():
        return Boolean(encoder.column, gaps=gaps)
    if not choices.chosen and (distinct == np.floor(distinct)).all():
        unique, named = len(distinct) > 0.95 * len(values), _NAMES_A_THING.search(encoder.column)
        counting = len(distinct) == len(values) == distinct[-1] - distinct[0] + 1 >= 5 * _FEW_VALUES
        if unique and (named or counting or distinct[0] >= 1e14):
            return _IDENTIFIER
        if named and not encoder.column.lower().endswith("index"):
            return _fit_category(encoder.column, cells.text(array))
    log = _heavy_tailed(values)
    mean, scale = _centre(signed_log(values) if log else values)
    return replace(encoder, mean=float(mean), scale=float(scale), log=log, gaps=gaps)


def _heavy_tailed(values: NDArray[np.float64]) -> bool:
    """Whether a few values, such as the largest amounts or counts, would squash all the others together."""
    sizes = np.abs(values[values != 0])
    return bool(len(sizes) >= _FEW_VALUES and sizes.max() > 50 * max(np.median(sizes), 1))


def _centre(values: NDArray[Any]) -> tuple[Any, Any]:
    """Means and scales down the first axis. Mostly-zero values are not centred, so that they stay sparse."""
    if 2 * np.count_nonzero(values) < values.size:
        largest = np.abs(values).max(axis=0)
        return np.zeros_like(largest), np.where(largest > 0, largest, 1)
    mean, spread = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    return mean, np.where(spread > 1e-12 * np.abs(mean), spread, 1)


def _fit_date(encoder: Date, array: pa.Array) -> Encoder | str:
    time = days(encoder.typed(array).drop_null())
    if len(np.unique(time)) + (gaps := len(time) < len(array)) < 2:
        return _CONSTANT
    periods = (365.2425, 7.0, 1.0) if (time % 1).any() else (365.2425, 7.0)
    return replace(
        encoder, mean=float(time.mean()), scale=float(time.std()) or 1.0, periods=periods, gaps=gaps
    )


def _fit_lists(name: str, array: pa.Array) -> Encoder | str:
    """Lists of numbers of one length are vectors. Any others are sets of tags."""
    lengths = pc.list_value_length(array).drop_null().to_numpy()
    lengths, items = lengths[lengths > 0], cells.plain(array.flatten())
    if not len(lengths):
        return _CONSTANT
    if cells.is_text(items) and _mostly(cells.numbers(items[:_GLANCE])):
        read = cells.numbers(items)
        items = items if len(cells.unread(items, read)) else read
    numeric = not cells.is_text(items)
    if numeric and lengths.min() == lengths.max():
        vector = Vector(name, int(lengths[0]))
        rows = vector.rows(vector.typed(array))
        complete = np.isfinite(rows).all(axis=1)
        rows = rows[complete] if complete.sum() > 1 else np.nan_to_num(rows, posinf=0, neginf=0)
        mean, scale = _centre(rows)
        return replace(vector, mean=tuple(mean.tolist()), scale=tuple(scale.tolist()))
    if pa.types.is_floating(items.type) and pc.not_equal(items, pc.floor(items)).true_count:
        raise InputError(
            f"the lists of numbers have lengths from {lengths.min()} to {lengths.max()}, not one"
        )
    return Tags(name, _commonest(cells.plain(cells.folded(cells.text(array.flatten()))), MOST_WORDS))


def _fit_category(name: str, array: pa.Array) -> Encoder | str:
    array = cells.plain(cells.folded(array))
    if len(pc.unique(array)) < 2:
        return _CONSTANT
    known = array.filter(pc.invert(pc.is_in(array, pa.array(cells.MISSING))))
    return Category(name, _commonest(known, MOST_CATEGORIES))


def _commonest(array: pa.Array, most: int) -> tuple[str, ...]:
    """Up to `most` values, in order. Among many, one that occurs once can tell nothing about another node."""
    counted = pa.Table.from_struct_array(pc.value_counts(array.drop_null()))
    if len(counted) > 5 * _FEW_VALUES:
        counted = counted.filter(pc.greater(counted["counts"], 1))
    return tuple(
        sorted(
            counted.sort_by([("counts", "descending"), ("values", "ascending")])["values"][:most].to_pylist()
        )
    )


def _fit_text(name: str, array: pa.Array) -> Encoder:
    documents = np.bincount(count(*hashed_words(array), (len(array), TEXT_BUCKETS)).indices)
    shared = np.flatnonzero(documents > 1)
    buckets = np.sort(shared[np.argsort(-documents[shared], kind="stable")[:MOST_WORDS]])
    idf = 1 + np.log((1 + len(array)) / (1 + documents[buckets]))
    return Text(name, tuple(buckets.tolist()), tuple(idf.round(6).tolist()))
