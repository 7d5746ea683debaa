"""One encoder for each kind of column. Each is plain data: what was learned from the column's values."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array
from xxhash import xxh64_intdigest

from ..errors import InputError
from ..matrices import Matrix
from . import cells

TEXT_BUCKETS = 1 << 20
# A value this many standard deviations out is a slip, and would swamp its neighbours' features.
_FARTHEST = 1e3


@dataclass(frozen=True)
class Encoder:
    column: str

    kind: ClassVar[str]
    sparse: ClassVar[bool] = False

    @property
    def width(self) -> int:
        raise NotImplementedError

    def typed(self, array: pa.Array) -> pa.Array:
        """The column in the type that `encode` takes, from that type or from text."""
        return cells.text(array)

    def encode(self, array: pa.Array) -> Matrix:
        raise NotImplementedError


@dataclass(frozen=True)
class Number(Encoder):
    """(x − mean) / scale, after a logarithm where the tail is heavy, and a flag where cells were empty."""

    mean: float = 0.0
    scale: float = 1.0
    log: bool = False
    gaps: bool = False
    decimal: str = "."

    kind = "number"

    @property
    def width(self) -> int:
        return 1 + self.gaps

    def typed(self, array: pa.Array) -> pa.Array:
        if cells.is_text(array):
            return _all_read(array, cells.numbers(array, self.decimal), "a number")
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            raise InputError("the cells are dates, where numbers are expected")
        return (array.cast(pa.int64()) if pa.types.is_temporal(array.type) else array).cast("f8", safe=False)

    def encode(self, array: pa.Array) -> Matrix:
        values = array.to_numpy(zero_copy_only=False)
        scaled = _scaled(signed_log(values) if self.log else values, self.mean, self.scale)
        return np.column_stack([scaled, ~np.isfinite(values)][: self.width]).astype(np.float32)


@dataclass(frozen=True)
class Boolean(Number):
    kind = "boolean"

    def typed(self, array: pa.Array) -> pa.Array:
        if cells.is_text(array):
            read = cells.numbers(array)
            read = pc.coalesce(read, cells.booleans(array)) if read.null_count > array.null_count else read
            array = _all_read(array, read, "true or false")
        return super().typed(array)


@dataclass(frozen=True)
class Date(Encoder):
    """The scaled time, its sine and cosine over each of `periods` (in days), and a flag for empty cells."""

    mean: float = 0.0
    scale: float = 1.0
    periods: tuple[float, ...] = ()
    gaps: bool = False
    day_first: bool | None = None

    kind = "date"

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.periods) + self.gaps

    def typed(self, array: pa.Array) -> pa.Array:
        if pa.types.is_temporal(array.type):
            return array.cast(cells.TIMESTAMP, safe=False)
        array = cells.text(array)
        read = cells.dates(array, self.day_first)
        read = pc.coalesce(read, cells.day_numbers(array)) if read.null_count > array.null_count else read
        return _all_read(array, read, "a date")

    def encode(self, array: pa.Array) -> Matrix:
        time = days(array)
        cycles = [wave(2 * np.pi * time / period) for period in self.periods for wave in (np.sin, np.cos)]
        columns = [_scaled(time, self.mean, self.scale), *np.nan_to_num(cycles), np.isnan(time)]
        return np.column_stack(columns[: self.width]).astype(np.float32)


@dataclass(frozen=True)
class Vector(Encoder):
    """Lists of one length, such as embeddings. With no means and scales, they stay as they are."""

    length: int = 0
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    kind = "vector"

    @property
    def width(self) -> int:
        return self.length

    def typed(self, array: pa.Array) -> pa.Array:
        array = _lists(array)
        items = cells.plain(array.flatten())
        items = Number(self.column).typed(items) if cells.is_text(items) else items
        return cells.with_items(array, items.cast(pa.float32(), safe=False))

    def encode(self, array: pa.Array) -> Matrix:
        values = self.rows(array)
        if not self.scale:
            return np.nan_to_num(values, posinf=0, neginf=0)
        return _scaled(values, np.array(self.mean, np.float32), np.array(self.scale, np.float32))

    def rows(self, array: pa.Array) -> NDArray[np.float32]:
        """The lists as a matrix, with NaN for those that are missing or empty."""
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        if len(wrong := lengths[(lengths != self.length) & (lengths != 0)]):
            raise InputError(f"a list has {wrong[0]} numbers, where {self.length} are expected")
        filled: NDArray[np.float32] = array.flatten().to_numpy(zero_copy_only=False).reshape(-1, self.length)
        if len(filled) == len(array):
            return filled
        values = np.full((len(array), self.length), np.nan, np.float32)
        values[lengths > 0] = filled
        return values


@dataclass(frozen=True)
class Category(Encoder):
    """One column for each known value, as `cells.folded` spells it. Any other value gives zeros."""

    values: tuple[str, ...] = ()

    kind = "category"
    sparse = True

    @property
    def width(self) -> int:
        return len(self.values)

    @cached_property
    def _known(self) -> dict[str, int]:
        """Each value's column. Spreadsheets and CSV parsers turn a code such as 02134 into 2134."""
        own = {value: at for at, value in enumerate(self.values)}
        numbers = {value: value.lstrip("0") or "0" for value in own if value.isdigit()}
        uses = Counter(numbers.values())
        return {number: own[code] for code, number in numbers.items() if uses[number] == 1} | own

    def _columns(self, array: pa.Array) -> pa.Array:
        spelt = cells.folded(array)
        return pa.array(map(self._known.get, spelt.dictionary.to_pylist()), pa.int32()).take(spelt.indices)

    def encode(self, array: pa.Array) -> Matrix:
        return count(np.arange(len(array)), self._columns(array), (len(array), self.width))


@dataclass(frozen=True)
class Tags(Category):
    """Lists of any length: 1 for each known item that a list holds."""

    kind = "tags"

    def typed(self, array: pa.Array) -> pa.Array:
        array = _lists(array)
        return cells.with_items(array, super().typed(array.flatten()))

    def encode(self, array: pa.Array) -> Matrix:
        rows, cols = pc.list_parent_indices(array).to_numpy(), self._columns(array.flatten())
        return count(rows, cols, (len(array), self.width)).sign()


@dataclass(frozen=True)
class Text(Encoder):
    """TF-IDF of unit length over hashed words, kept to the buckets that were common in fitting."""

    buckets: tuple[int, ...] = ()
    idf: tuple[float, ...] = ()

    kind = "text"
    sparse = True

    @property
    def width(self) -> int:
        return len(self.buckets)

    def encode(self, array: pa.Array) -> Matrix:
        rows, buckets = hashed_words(array)
        terms = count(
            rows, pc.index_in(buckets, pa.array(self.buckets, pa.int32())), (len(array), self.width)
        )
        terms.data = (1 + np.log(terms.data)) * np.array(self.idf, np.float32)[terms.indices]
        terms.data /= np.repeat(np.sqrt((terms * terms).sum(axis=1)), np.diff(terms.indptr))
        return terms


KINDS: dict[str, type[Encoder]] = {
    encoder.kind: encoder for encoder in (Number, Boolean, Date, Vector, Category, Tags, Text)
}


def hashed_words(array: pa.Array) -> tuple[NDArray[np.int64], pa.Array]:
    """Each word's row and bucket. In scripts written without spaces, each character is a word."""
    array = pc.utf8_lower(pc.utf8_normalize(array, "NFKC"))
    array = pc.replace_substring_regex(array, r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]", r" \0 ")
    chunks = pc.utf8_split_whitespace(array)
    # Punctuation is split off once for each distinct chunk, as the pattern is slow.
    distinct = chunks.flatten().dictionary_encode()
    words = pc.split_pattern_regex(distinct.dictionary, r"[^\pL\pN\pM]+")
    hashes = [
        xxh64_intdigest(word.encode()) % TEXT_BUCKETS if word else None
        for word in words.flatten().to_pylist()
    ]
    buckets = cells.with_items(words, pa.array(hashes, pa.int32())).take(distinct.indices)
    return pc.list_parent_indices(chunks).take(pc.list_parent_indices(buckets)).to_numpy(), buckets.flatten()


def count(rows: NDArray[Any], cols: pa.Array, shape: tuple[int, int]) -> csr_array:
    """How often each (row, col) occurs, leaving out null columns."""
    rows = rows[cols.is_valid().to_numpy(zero_copy_only=False)]
    return csr_array((np.ones(len(rows), np.float32), (rows, cols.drop_null().to_numpy())), shape=shape)


def signed_log(values: NDArray[np.float64]) -> Any:
    return np.sign(values) * np.log1p(np.abs(values))


def days(array: pa.Array) -> Any:
    return array.cast(pa.int64()).to_numpy(zero_copy_only=False) / 86_400e6


def _scaled(values: NDArray[Any], mean: Any, scale: Any) -> Any:
    scaled = values - mean
    scaled /= scale
    scaled[~np.isfinite(values)] = 0
    return scaled.clip(-_FARTHEST, _FARTHEST, out=scaled)


def _lists(array: pa.Array) -> pa.Array:
    if cells.is_list(array):
        return array
    written = cells.text(array)
    return _all_read(written, cells.lists(written), "a list")


def _all_read(written: pa.Array, typed: pa.Array, what: str) -> pa.Array:
    if len(unread := cells.unread(written, typed)):
        raise InputError(f"{unread[0].as_py()[:80]!r} is not {what}")
    return typed
