"""An export's rows, and the files that hold them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from lastword.core.errors import InputError
from lastword.offline_eval.outputs import output_file

log = logging.getLogger(__name__)

SCHEMA = pl.Schema(
    {"user_id": pl.String(), "rank": pl.Int32(), "item_id": pl.String(), "score": pl.Float32()}
)
Write = Callable[[pl.DataFrame], None]

_IDS = pl.col("user_id", "item_id")
# An id's own leading apostrophe gets one too, so that taking one off always restores the id.
_NEEDS_APOSTROPHE = _IDS.str.contains(r"^(\s*[=+\-@]|['\t\r])") & ~_IDS.str.contains(r"^-[0-9]+$")


def rows_of(user_ids: Sequence[str], slates: Iterable[Any]) -> pl.DataFrame:
    """Takes the answers of a `Client` or a `Recommender`."""
    rows = [
        (user_id, rank, item.item_id, item.score)
        for user_id, slate in zip(user_ids, slates, strict=True)
        for rank, item in enumerate(slate.items, start=1)
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row")


@contextmanager
def export_file(path: Path) -> Iterator[Write]:
    """Takes the rows in batches, and replaces the file only if the block succeeds."""
    writer = {".csv": _csv, ".parquet": _parquet, ".jsonl": _jsonl}.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"--output must end in .csv, .parquet or .jsonl, and {path} does not.")
    with output_file(path) as file, writer(file.buffer) as write:
        yield write


@contextmanager
def _csv(file: BinaryIO) -> Iterator[Write]:
    marked = 0

    def write(rows: pl.DataFrame) -> None:
        nonlocal marked
        marked += sum(rows.select(_NEEDS_APOSTROPHE.sum()).row(0))
        as_text = pl.when(_NEEDS_APOSTROPHE).then(_IDS.str.replace("^", "'")).otherwise(_IDS)
        rows.with_columns(as_text).write_csv(file, include_header=False, quote_style="non_numeric")

    SCHEMA.to_frame().write_csv(file)
    yield write
    if marked:
        log.warning(
            "%s ids got an apostrophe in front, so that no spreadsheet runs them as formulas. "
            "Export to .parquet or .jsonl for the ids as they are.",
            f"{marked:,}",
        )


@contextmanager
def _jsonl(file: BinaryIO) -> Iterator[Write]:
    yield lambda rows: rows.write_ndjson(file)


@contextmanager
def _parquet(file: BinaryIO) -> Iterator[Write]:
    batches = [SCHEMA.to_frame()]
    yield batches.append
    pl.concat(batches).write_parquet(file)
