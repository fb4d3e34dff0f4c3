"""Tells a file's format by its content, and reads it."""

import re
from collections.abc import Callable, Iterator
from itertools import chain

import polars as pl

from lastword.core.errors import InputError
from lastword.ingest.files import archives, workbooks
from lastword.ingest.files.delimited import read_delimited
from lastword.ingest.files.layout import Batch, Judges, Layout
from lastword.ingest.files.parquet import read_parquet
from lastword.ingest.files.records import COMMENT_MARKS, read_json
from lastword.ingest.files.source import LINE, Source, listed, shown
from lastword.ingest.files.text import read_blocks

MAX_ID_CHARACTERS = 256
_MOST_PARTS = 30
_UNREAD_FORMATS = {
    b"PK\x03\x04": "a zip archive or a workbook, packed a second time",
    b"\xd0\xcf\x11\xe0": "an old or protected Excel workbook",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
}

_Reader = Callable[[Source, Layout], Iterator[Batch]]


def read_table(
    source: Source, layout: Layout, judges: Judges | None = None
) -> Iterator[pl.DataFrame]:
    """Batches of text cells, named by field. Empty cells are null."""
    for batch in _reader(source, layout)(source, layout):
        targets = layout.assign(source, batch, judges or {})
        cells = {name: pl.coalesce(map(batch.column, names)) for name, names in targets.items()}
        absent = {field: pl.lit(None, pl.String) for field in layout.required}
        rows = batch.lines.cast(pl.Int64).to_frame(LINE).with_columns(**absent | cells)
        for field in layout.required:
            if not layout.may_be_empty:
                cause = f"{field} is empty. Fill it in, or delete the row."
                source.refuse(rows, pl.col(field).is_null(), field, cause)
            check_ids(source, rows, field)
        if len(rows):
            yield rows


def check_ids(source: Source, rows: pl.DataFrame, field: str) -> None:
    cause = f"{field} {{}} is longer than the limit of {MAX_ID_CHARACTERS} characters."
    source.refuse_rows(rows, pl.col(field).str.len_chars() > MAX_ID_CHARACTERS, field, cause)


def _reader(source: Source, layout: Layout) -> _Reader:
    """Of an archive or a workbook, it first picks the one part that has the needed columns."""
    parts, read = archives.members(source), _read_file
    if parts is None and source.part is None:
        return read
    if parts and "xl/workbook.xml" in parts:
        parts, read = workbooks.sheet_names(source), workbooks.read_sheet
    if not parts:
        raise source.error(None, "there is no such file, or its archive is empty.")
    if source.part is None and 1 < len(parts) <= _MOST_PARTS:
        parts = [part for part in parts if _fits(source, part, read, layout)] or parts
    if source.part is None and len(parts) == 1:
        source.part = parts[0]
    if source.part not in parts:
        example = shown(parts[0])[1:-1]
        raise source.error(None, f"holds {listed(parts)}. Name one, as {source.path}/{example}.")
    return read


def _fits(source: Source, part: str, read: _Reader, layout: Layout) -> bool:
    trial = Source(source.path, source.options, part, quiet=True)
    try:
        return any(layout.assign(trial, batch, {}) for batch in read(trial, layout))
    except InputError:
        return bool(trial.separator)  # its header fits, so the fault is worth reporting


def _read_file(source: Source, layout: Layout) -> Iterator[Batch]:
    with archives.open_bytes(source) as file:
        start = file.read(8)
    for mark, kind in _UNREAD_FORMATS.items():
        if start.startswith(mark):
            raise source.error(None, f"is {kind}. Save it as CSV, JSON Lines, xlsx or Parquet.")
    if start.startswith(b"PAR1"):
        return read_parquet(source, layout)
    blocks = read_blocks(source)
    first = next((block for block in blocks if any(map(str.strip, block.lines))), None)
    if first is None:
        raise source.error(None, "is empty. Export it again.")
    opening = "".join(
        line[:100] for line in first.lines[:100] if not line.startswith(COMMENT_MARKS)
    )
    if re.match(r"\s*(\{\s*[\"'}]|\[\s*[{\]])", opening):
        return read_json(source, layout, chain([first], blocks))
    return read_delimited(source, layout, first, blocks)
