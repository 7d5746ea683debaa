"""Classes and splits from their columns."""

import re
from collections.abc import Callable
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..encoders import cells
from ..errors import InputError
from ..graph import UNLABELLED, Split
from ..limits import MAX_CLASSES, check_limit
from ..listing import listed

_PARTS = {
    **dict.fromkeys(["train", "training"], Split.TRAIN),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev"], Split.VALIDATION),
    **dict.fromkeys(["test", "testing"], Split.TEST),
    **dict.fromkeys(["none", "unlabelled", "unlabeled", "predict", *cells.MISSING], Split.NONE),
}
_REGIONS = {"EU", "AS", "AF", "SA", "OC", "EMEA", "APAC", "LATAM", "US", "DE", "FR", "GB", "ZA"}
_ONE_LABEL = "Several labels for each node are not supported: choose one, or train one model for each."


def label_text(column: pa.ChunkedArray, name: str) -> pa.DictionaryArray:
    array = cells.plain(column)
    if cells.is_list(array):
        if (pc.max(pc.list_value_length(array)).as_py() or 0) > 1:
            raise InputError(f"Column {name!r} holds lists of labels. {_ONE_LABEL}")
        array = pc.list_slice(array, 0, 1, return_fixed_size_list=True).values
    encoded = cells.text(array).dictionary_encode()
    _check_count(len(encoded.dictionary), name, slack=len(cells.MISSING))
    return encoded


def read_labels(labels: pa.DictionaryArray, name: str) -> tuple[NDArray[np.int16], list[str], list[str]]:
    """Each row's class, the classes in order, and notes."""
    written = [normalize("NFC", label) for label in labels.dictionary.to_pylist()]
    _check_count(len(written), name, slack=len(cells.MISSING))
    missing = [label for label in written if label.lower() in cells.MISSING]
    real = [label for label in written if label not in missing]
    if "NA" in missing and _REGIONS.intersection(real):
        missing.remove("NA")  # here it is North America or Namibia
    # pandas writes 1.0 for 1 in a column that has empty cells.
    whole = all(re.fullmatch(r"-?\d+([.,]0)?", label) for label in real)
    meant = {
        label: re.sub(r"[.,]0$", "", label) if whole else label for label in written if label not in missing
    }
    classes = sorted(set(meant.values()), key=(lambda label: (int(label), label)) if whole else None)
    _check_count(len(classes), name)
    if not classes:
        raise InputError(f"Column {name!r} holds no labels.")
    _check_single(classes, name)

    notes = [f"In column {name!r}, {listed(missing)} was read as no label."] if missing else []
    folded = [normalize("NFKC", label).casefold().rstrip(".") for label in classes]
    if alike := [label for label, key in zip(classes, folded, strict=True) if folded.count(key) > 1]:
        notes.append(f"These labels look alike, and are separate classes: {listed(alike)}.")
    codes = np.array(
        [*(classes.index(meant[x]) if x in meant else UNLABELLED for x in written), UNLABELLED], np.int16
    )
    return codes[labels.indices.fill_null(len(written)).to_numpy()], classes, notes


def read_split(column: pa.ChunkedArray, name: str, place: Callable[[int], str]) -> NDArray[np.int8]:
    written = cells.text(column)
    found = pc.index_in(pc.utf8_lower(written).fill_null("none"), pa.array(list(_PARTS)))
    if found.null_count:
        row = pc.index(found.is_null(), True).as_py()
        raise InputError(
            f"{place(row)} has {written[row].as_py()!r} in column {name!r}. "
            "A split must be train, validation, test or empty."
        )
    parts: NDArray[np.int8] = np.array(list(_PARTS.values()), np.int8)[found.to_numpy()]
    return parts


def _check_count(count: int, name: str, slack: int = 0) -> None:
    if count > MAX_CLASSES + slack:
        way_out = "Check --label, or group the values into fewer classes."
        check_limit(count, MAX_CLASSES, f"or more different labels in column {name!r}", way_out)


def _check_single(classes: list[str], name: str) -> None:
    """A cell that joins labels that also occur apart, or that is a list, gives a node several."""
    known = set(classes)
    for label in classes:
        items = [item.strip(" '\"") for item in re.split(r"[,;|]", label.strip("[]{}"))]
        listing = label[0] + label[-1] in ("[]", "{}")
        # A comma may be part of one name, as in "Congo, Republic of".
        apart = known.intersection(items) if re.search("[;|]", label) else known.issuperset(items)
        if len(set(items)) > 1 and (listing or apart):
            raise InputError(
                f"Column {name!r} has the cell {label!r}, which holds several labels. {_ONE_LABEL}"
            )
