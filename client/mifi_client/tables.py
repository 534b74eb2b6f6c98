"""The API's answers as DataFrames. pandas is loaded at the first one."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

_LABELS = dict.fromkeys(("algorithm", "variant", "reference_variant"), str)
"""A user names these, and `1e-3` or `064` is a name like any other."""
_FORMULA_GUARD = re.compile(r"^'(?=\s*[-+=@])")
"""What the server puts before a name that a spreadsheet would run."""


def flat(rows: Sequence[Mapping[str, Any]]) -> "DataFrame":
    """`{"eval_reward": {"mean": …}}` becomes `eval_reward_mean`, and is NaN where it was null.

    Of two fields that come to one name the first has it, and the API's own precede a task's.
    """
    import pandas as pd

    columns: dict[str, tuple[bool, list[Any]]] = {}
    for path, values in _fields(rows):
        columns.setdefault("_".join(path), (len(path) > 1, values))
    plain_first = sorted(columns, key=lambda name: columns[name][0])
    return pd.DataFrame({name: columns[name][1] for name in plain_first})


def _fields(rows: Sequence[Mapping[str, Any]]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """The path of each innermost field that any row has, with its value in every row."""
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name, math.nan) for row in rows]
        if any(isinstance(value, dict) for value in values):
            inner = [value if isinstance(value, dict) else {} for value in values]
            yield from (((name, *path), own) for path, own in _fields(inner))
        else:
            yield (name,), values


def read_table(chunks: Iterable[bytes], is_parquet: bool) -> "DataFrame":
    """In a CSV only an empty cell is missing, since a variant may be called `nan` or `null`."""
    import pandas as pd

    with tempfile.TemporaryFile() as file:
        file.writelines(chunks)
        file.seek(0)
        if is_parquet:
            return pd.read_parquet(file)
        table = pd.read_csv(file, keep_default_na=False, na_values=[""], dtype=_LABELS)
    for name in table:
        if pd.api.types.infer_dtype(table[name]) == "string":
            table[name] = table[name].str.replace(_FORMULA_GUARD, "", regex=True)
    return table.rename(columns=lambda name: _FORMULA_GUARD.sub("", name))
