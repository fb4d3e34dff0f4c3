"""Lays out the charts of studies, which the page's template draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lastword.offline_eval.report.plot import Axes, round_step

_RIGHT = 740  # a legend takes the rest
_LABELS, _ROW = 330, 20

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Words:
    title: str
    across: str
    upward: str = ""
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class LineChart(Axes):
    words: Words
    lines: list[tuple[str, str]]
    """Each one's name, and its points as SVG writes them."""


@dataclass(frozen=True, kw_only=True)
class RangeChart(Axes):
    words: Words
    zero: float
    ranges: list[tuple[str, float, float, float, float, bool]]
    """A label, its height, the low end, the value, the high end, and whether it stands out."""


def line_chart(
    words: Words, lines: Mapping[str, Sequence[float]], upside_down: bool = False
) -> LineChart:
    """Each line has a value for 1, 2, 3 and so on."""
    longest = max(map(len, lines.values()))
    x_of, x_ticks = _scale([1, longest], Axes.left, _RIGHT, least_step=1)
    ends = (Axes.top, Axes.bottom) if upside_down else (Axes.bottom, Axes.top)
    y_of, y_ticks = _scale([value for line in lines.values() for value in line], *ends)
    drawn = [
        (name, " ".join(f"{x_of(x)},{y_of(y)}" for x, y in enumerate(line, start=1)))
        for name, line in lines.items()
    ]
    return LineChart(x_ticks, y_ticks, right=_RIGHT, words=words, lines=drawn)


def range_chart(
    words: Words, rows: Sequence[tuple[str, float, tuple[float, float], bool]]
) -> RangeChart:
    x_of, ticks = _scale([0, *(end for _, _, ends, _ in rows for end in ends)], _LABELS, Axes.right)
    ranges = [
        (label[:48], Axes.top + _ROW * (place + 0.5), x_of(low), x_of(value), x_of(high), marked)
        for place, (label, value, (low, high), marked) in enumerate(rows)
    ]
    bottom = Axes.top + _ROW * len(rows)
    return RangeChart(ticks, [], _LABELS, bottom=bottom, words=words, zero=x_of(0), ranges=ranges)


def _scale(
    values: Sequence[float], start: float, end: float, least_step: float = 1e-4
) -> tuple[Callable[[float], float], Ticks]:
    step = round_step(max((max(values) - min(values)) / 6, least_step))
    first = np.floor(min(values) / step)
    marks = step * np.arange(first, max(np.ceil(max(values) / step), first + 1) + 1)

    def place(value: float) -> float:
        return round(float(start + (end - start) * (value - marks[0]) / np.ptp(marks)), 1)

    return place, [(place(mark), f"{mark:g}") for mark in marks]
