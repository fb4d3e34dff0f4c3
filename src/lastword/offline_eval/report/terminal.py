"""Prints a report's tables, in as many blocks of columns as the terminal's width needs."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from lastword.offline_eval.report.sections import Section
from lastword.offline_eval.report.tables import Cell, Table

_STYLES = {"": "", "best": "bold", "gain": "green", "loss": "red"}
_GAP = 3
_PROSE_WIDTH = 100


def print_section(console: Console, dataset: str, section: Section) -> None:
    prose = min(console.width, _PROSE_WIDTH)
    console.print(Text(f"{dataset}: {section.title}", "bold"))
    console.print(Text(section.summary), width=prose)
    for table in section.tables:
        console.print(Text(f"\n{table.title}", "bold"))
        for columns in _blocks(table, console.width):
            console.print(_laid_out(table, columns))
        console.print(Text(table.note, "dim"), width=prose)
    if section.advice:
        console.print(Text("\nAdvice", "bold"))
        console.print(Text("\n".join(section.advice)), width=prose)


def _blocks(table: Table, width: int) -> list[list[int]]:
    """Each block repeats the columns that name a row, so no figure is ever cut."""
    widths = [
        _GAP + max(len(heading), *(max(len(cell.text), len(cell.detail)) for cell in cells))
        for heading, *cells in zip(table.headings, *table.cells, strict=True)
    ]
    names = list(range(table.text_columns))
    blocks = [[*names, table.text_columns]]
    for column in range(table.text_columns + 1, len(widths)):
        if sum(widths[place] for place in (*blocks[-1], column)) - _GAP > width:
            blocks.append(names.copy())
        blocks[-1].append(column)
    return blocks


def _laid_out(table: Table, columns: list[int]) -> RichTable:
    result = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        is_name = column < table.text_columns
        heading = Text(table.headings[column])
        result.add_column(heading, justify="left" if is_name else "right", overflow="fold")
    for row in table.cells:
        result.add_row(*(_text(row[column]) for column in columns))
    return result


def _text(cell: Cell) -> Text:
    detail = [(f"\n{cell.detail}", "dim")] if cell.detail else []
    return Text.assemble((cell.text, _STYLES[cell.tone]), *detail)
