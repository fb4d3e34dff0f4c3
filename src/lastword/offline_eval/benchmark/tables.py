"""The benchmark as a section of a report, and as a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace

from lastword.artifacts.records import Conditions, Record
from lastword.offline_eval.benchmark.published import METRICS, SOURCE
from lastword.offline_eval.benchmark.rows import Row
from lastword.offline_eval.report.sections import Section, conditions_section, section_of
from lastword.offline_eval.report.tables import HEADINGS, Cell, Line, Table, share, share_cell

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def benchmark_section(rows: Sequence[Row], conditions: Conditions) -> Section:
    tables, records = [_accuracy(rows), _costs(rows)], [row.record for row in rows if row.record]
    if not records:
        return replace(conditions_section(conditions), tables=tables)
    section = section_of(records, ["sasrec"])
    paired = [table for table in section.tables if table.title == "Paired comparisons"]
    return replace(section, tables=[*tables, *paired], warnings=[])  # the rows have the notes


def spreadsheet(rows: Sequence[Row], conditions: Conditions) -> str:
    lines = [row.flat() | conditions.model_dump() for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(lines[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in line.items()} for line in lines)
    return text.getvalue()


def _inert(value: object) -> object:
    """A model's name is the user's text, which a spreadsheet must not run."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _accuracy(rows: Sequence[Row]) -> Table:
    with_published = any(row.published for row in rows)

    def cells(row: Row, name: str) -> Line:
        ours: str | Cell = ""
        if record := row.record:
            value = record.metrics[name]
            best = value == max(other.record.metrics[name] for other in rows if other.record)
            ours = share_cell(value, record.intervals[name], best)
        theirs = share(row.published[name]) if row.published else ""
        return [ours, theirs] if with_published else [ours]

    lines = [
        [
            row.group,
            row.recipe.name,
            f"{row.record.users:,}" if row.record else "not measured",
            *(cell for name in METRICS for cell in cells(row, name)),
        ]
        for row in rows
    ]
    headings = [h for name in METRICS for h in [HEADINGS[name], "Published"][: 1 + with_published]]
    note = "With 95% intervals. "
    note += (
        f"Published figures are from {SOURCE}."
        if with_published
        else "No published figure is of this data and protocol."
    )
    return Table("Accuracy", ["Group", "Variant", "Users", *headings], lines, note, text_columns=2)


def _costs(rows: Sequence[Row]) -> Table:
    def costs(record: Record | None) -> list[str]:
        if record is None:
            return ["", ""]
        return [f"{record.training.seconds / 60:,.1f}", f"{record.latency.median_ms:,.1f}"]

    lines = [[row.recipe.name, row.base_model, row.note, *costs(row.record)] for row in rows]
    headings = ["Variant", "Base model", "Note", "Training minutes", "Median ms"]
    note = (
        "Training includes the parts that variants share. Latency is of single queries, in "
        "process, on one thread."
    )
    return Table("Models and cost", headings, lines, note, text_columns=3)
