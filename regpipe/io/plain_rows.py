"""Long runs of plain numbers, which Arrow parses several times as fast as numpy."""

from typing import Any

import numpy as np

_FEWEST_LINES = 2000  # shorter files are not worth Arrow's import
_KINDS = (np.dtype(float), np.dtype("S1"), np.dtype("U1"))  # the last two mark unused columns


def parse_plain(lines: list[Any], dtype: np.dtype, delimiter: str | None) -> np.ndarray | None:
    """A record a line, or None unless each line is just numbers with one delimiter between them."""
    names = list(dtype.names or ())
    if len(lines) < _FEWEST_LINES or any(dtype[name] not in _KINDS for name in names):
        return None
    import pyarrow
    from pyarrow import csv

    is_text = isinstance(lines[0], str)
    block = "".join(lines).encode(errors="replace") if is_text else b"".join(lines)
    if delimiter is None and lines[0][-3:].rstrip("\r\n" if is_text else b"\r\n")[-1:].isspace():
        block = block.replace(b" \n", b"\n").replace(b" \r\n", b"\n")
    try:
        table = csv.read_csv(
            pyarrow.BufferReader(block),
            csv.ReadOptions(use_threads=False, column_names=names),
            csv.ParseOptions(delimiter=delimiter or " ", quote_char=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pyarrow.float64()), null_values=[]
            ),
        )
    except pyarrow.ArrowInvalid:
        return None
    if table.num_rows != len(lines):
        return None
    rows = np.zeros(len(lines), dtype)
    for name in names:
        if dtype[name].kind == "f":
            rows[name] = table[name].to_numpy()
    return rows
