"""Answers as Parquet, where every value is exact, or as CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.csv import CSVWriter

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^-?\d+(\.\d+)?$"


def table_of(answers: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(answers, preserve_index=False).replace_schema_metadata()


def write(batches: Iterable[pd.DataFrame], file: Any, csv: bool) -> int:
    """Gives the number of rows."""
    rows, writer = 0, None
    with ExitStack() as opened:
        for batch in batches:
            table = _for_spreadsheets(table_of(batch)) if csv else table_of(batch)
            if writer is None:
                repeating = [name for name in table.column_names if name.startswith(("label", "model"))]
                writer = opened.enter_context(
                    CSVWriter(file, table.schema)
                    if csv
                    else pq.ParquetWriter(file, table.schema, use_dictionary=repeating)
                )
            writer.write_table(table)
            rows += len(table)
    return rows


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    """An embedding takes a column for each number. Text that would run as a formula gets an apostrophe."""
    columns: dict[str, Any] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_list(column.type):
            numbers = np.asarray(pc.list_flatten(column)).reshape(len(table), -1)
            columns |= {f"{name}_{at}": values for at, values in enumerate(numbers.T)}
        elif pa.types.is_large_string(column.type):
            runs = pc.and_not(
                pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _NUMBER)
            )
            columns[name] = pc.if_else(runs, pc.utf8_replace_slice(column, 0, 0, "'"), column)
        else:
            columns[name] = column
    return pa.table(columns)
