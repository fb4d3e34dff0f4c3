"""One table, kept as Parquet files that are appended to and merged. Callers hold a lock."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from lastword.core.errors import ArtifactError
from lastword.core.storage import atomic_file

_NAME = re.compile(r"(\d+)-(\d+)-(\d+)-(\d+)\.parquet")
_FAN_IN = 8
_SEALED_BYTES = 8 << 20  # larger files are left alone, which bounds a merge's memory


@dataclass(frozen=True)
class Segment:
    """A file with the rows of appends `first` to `last`, made between two times."""

    folder: Path
    first: int
    last: int
    earliest: int
    latest: int

    @property
    def path(self) -> Path:
        name = f"{self.first:010}-{self.last:010}-{self.earliest}-{self.latest}.parquet"
        return self.folder / name

    @property
    def appends(self) -> int:
        return self.last - self.first + 1

    def read(
        self,
        where: pl.Expr | None = None,
        columns: Sequence[str] | None = None,
        schema: pl.Schema | None = None,
    ) -> pl.DataFrame:
        """Columns of `schema` that came after the file was written are null."""
        try:
            rows = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
            rows = rows.match_to_schema(schema, missing_columns="insert") if schema else rows
            rows = rows if where is None else rows.filter(where)
            return (rows if columns is None else rows.select(columns)).collect()
        except (OSError, pl.exceptions.PolarsError) as error:
            raise ArtifactError(
                f"{self.path} can't be read ({error}). Restore it, or delete it and lose its rows."
            ) from error

    def write(self, rows: pl.DataFrame) -> None:
        with atomic_file(self.path) as temporary, temporary.open("wb") as file:
            rows.write_parquet(file)


def segments_in(folder: Path) -> list[Segment]:
    """Oldest first. What a crash left of a write or a merge is deleted here."""
    for leftover in folder.glob(".tmp-*"):
        leftover.unlink()
    names = (_NAME.fullmatch(path.name) for path in folder.glob("*.parquet"))
    found = [Segment(folder, *map(int, name.groups())) for name in names if name]
    kept: list[Segment] = []
    for segment in sorted(found, key=lambda segment: (segment.first, -segment.last)):
        if kept and segment.last <= kept[-1].last:
            segment.path.unlink()
        else:
            kept.append(segment)
    return kept


def compact(folder: Path) -> None:
    """Merges the newest files while eight are of one generation, so a row is rewritten rarely."""
    while len(tail := segments_in(folder)[-_FAN_IN:]) == _FAN_IN:
        if tail[0].appends > tail[-1].appends:
            return
        if any(segment.path.stat().st_size > _SEALED_BYTES for segment in tail):
            return
        earliest = min(segment.earliest for segment in tail)
        latest = max(segment.latest for segment in tail)
        merged = Segment(folder, tail[0].first, tail[-1].last, earliest, latest)
        merged.write(pl.concat((segment.read() for segment in tail), how="diagonal"))
