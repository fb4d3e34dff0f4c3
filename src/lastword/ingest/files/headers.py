"""Finds a table's header, which may stand under a title, or be missing."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lastword.data.times import time_readings
from lastword.ingest.files.layout import Layout, column_key
from lastword.ingest.files.source import Source, shown

ROWS_ABOVE_HEADER = 50
_MOST_COLUMNS = 5000
_LOOKS = {
    "user_id": r"\S*\d\S*",
    "item_id": r"\S*\d\S*",
    "rating": r"(\d|10)([.,]\d+)?",
    "title": r".*[^\W\d].*",
    "category": r"\D+",
}


class Header(NamedTuple):
    names: list[str]
    separator: str
    line: int
    body: int
    """The first line of the rows."""


def find_header(
    source: Source, layout: Layout, choices: Sequence[tuple[int, str, list[str]]]
) -> Header:
    """Of choices of line, separator and cells, takes the one that shows the most known names."""
    best, best_score = None, (False, -1, False, 0)
    # A mark within the names, as in RecBole's `age:token`, splits no row as it splits them.
    shapes = Counter((separator, len(cells)) for _, separator, cells in choices)
    for line, separator, cells in choices:
        names = [cell.strip() for cell in cells[:_MOST_COLUMNS]]
        while names and not names[-1]:
            names.pop()
        found = layout.find([name for name in names if 0 < len(name) < 200], source.options)
        fits_rows = len(cells) > 1 and shapes[separator, len(cells)] > 1
        score = (not layout.lacks(found), len(found), fits_rows, sum(map(bool, names)))
        if score > best_score:
            best, best_score = Header(names, separator, line, line + 1), score
    assert best is not None
    if best_score[0]:
        return best
    for line, separator, cells in choices:
        if line == choices[0][0] and (names := _names_for(source, layout, cells)):
            return Header(names, separator, line, line)
    raise layout.not_found(source, best.names, best.line)


def positions_in(source: Source, layout: Layout, header: Header) -> dict[str, int]:
    """Each named column's place. Two columns of one name are refused, if that name is read."""
    read = set(map(column_key, layout.find(header.names, source.options).values()))
    places: dict[str, int] = {}
    for place, name in enumerate(header.names):
        key = column_key(name)
        if key and places.setdefault(key, place) != place and (key in read or layout.keeps_others):
            raise source.error(header.line, f"two columns are named {shown(name)}. Rename one.")
    return {header.names[place]: place for place in places.values()}


def _names_for(source: Source, layout: Layout, cells: list[str]) -> list[str]:
    """For a first line that is no header: the given names, or a usual order that its cells fit."""
    for given in source.options.headers:
        names = [name.strip() for name in given.split(",")]
        if len(names) == len(cells) and not layout.lacks(layout.find(names, source.options)):
            return names
    for usual in layout.headerless:
        names = usual.split()
        if len(names) == len(cells) and all(map(_looks_like, names, cells)):
            source.warn(
                f"has no header, and was read as {','.join(names)}. If not, name its columns "
                "with --header."
            )
            return names
    return []


def _looks_like(field: str, cell: str) -> bool:
    if field == "timestamp":
        return any(time and time > 10**11 for time in time_readings(cell))
    return len(cell) < 1000 and bool(re.fullmatch(_LOOKS[field], cell.strip()))
