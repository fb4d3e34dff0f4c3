"""Lays out the plot of a position audit, which the page's template draws."""

from collections.abc import Sequence
from dataclasses import dataclass

from lastword.offline_eval.report.plot import Axes
from lastword.offline_eval.studies.position import PositionAudit

_RIGHT = 780  # the legend takes the rest


@dataclass(frozen=True, kw_only=True)
class SlotPlot(Axes):
    lines: list[tuple[str, str]]
    """Each variant's name, and its points as SVG writes them."""


def slot_plot_of(audits: Sequence[PositionAudit]) -> SlotPlot:
    slots = max(audit.slots for audit in audits)

    def x_of(slot: float) -> float:
        return round(Axes.left + (_RIGHT - Axes.left) * (slot - 1) / (slots - 1), 1)

    def y_of(rank: float) -> float:
        return round(Axes.top + (Axes.bottom - Axes.top) * (rank - 1) / (slots - 1), 1)

    lines = [
        (a.variant, " ".join(f"{x_of(s)},{y_of(r)}" for s, r in enumerate(a.mean_ranks, start=1)))
        for a in audits
    ]
    step = max(slots // 4, 1)
    marks = sorted({1, *range(step, slots + 1, step)})
    return SlotPlot(
        [(x_of(m), str(m)) for m in marks],
        [(y_of(m), str(m)) for m in marks],
        right=_RIGHT,
        lines=lines,
    )
