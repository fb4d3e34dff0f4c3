"""A report as Markdown."""

import re
from collections.abc import Iterator, Sequence

from lastword.offline_eval.report.sections import Chapter
from lastword.offline_eval.report.tables import Cell, Table


def markdown(title: str, paragraphs: Sequence[str], chapters: Sequence[Chapter]) -> str:
    blocks = [f"# {_plain(title)}", *map(_plain, paragraphs)]
    for chapter in chapters:
        blocks += _chapter(chapter)
    return "\n\n".join(blocks) + "\n"


def _chapter(chapter: Chapter) -> Iterator[str]:
    yield f"## {_plain(chapter.title)}"
    yield from map(_plain, chapter.paragraphs)
    for section in chapter.sections:
        yield f"### {_plain(section.title)}"
        yield _plain(section.summary)
        yield from (f"> {_plain(warning)}" for warning in section.warnings)
        for table in section.tables:
            yield from (f"#### {_plain(table.title)}", _table(table), _plain(table.note))
    if chapter.sections:
        yield "### How it was measured"
        yield from (f"Hardware: {_plain(machine)}." for machine in chapter.machines)
        yield f"Models: {_plain(', '.join(chapter.models))}."
    if chapter.sections and chapter.commands:
        yield "\n".join(["```sh", *chapter.commands, "```"])


def _table(table: Table) -> str:
    rule = ["---" if place < table.text_columns else "--:" for place in range(len(table.headings))]
    rows = [[_cell(cell) for cell in row] for row in table.cells]
    lines = [list(map(_plain, table.headings)), rule, *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(cell: Cell) -> str:
    text = f"**{_plain(cell.text)}**" if cell.tone else _plain(cell.text)
    return f"{text} ({_plain(cell.detail)})" if cell.detail else text


def _plain(text: str) -> str:
    """Escapes what could start markup. An underscore inside a word can't."""
    return re.sub(r"[\\`*\[\]<>|&~]|\b_|_\b|^#", r"\\\g<0>", " ".join(text.split()))
