"""Lays out the plot of a position audit, which the page's template draws."""

from collections.abc import Sequence
from dataclasses import dataclass

from lastword.offline_eval.studies.position import PositionAudit

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 780, 16, 340


@dataclass(frozen=True)
class SlotPlot:
    lines: list[tuple[str, str]]
    """Each variant's name, and its points as SVG writes them."""
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    left: int = _LEFT
    right: int = _RIGHT
    top: int = _TOP
    bottom: int = _BOTTOM


def slot_plot_of(audits: Sequence[PositionAudit]) -> SlotPlot:
    slots = max(audit.slots for audit in audits)

    def x_of(slot: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (slot - 1) / (slots - 1), 1)

    def y_of(rank: float) -> float:
        return round(_TOP + (_BOTTOM - _TOP) * (rank - 1) / (slots - 1), 1)

    lines = [
        (a.variant, " ".join(f"{x_of(s)},{y_of(r)}" for s, r in enumerate(a.mean_ranks, start=1)))
        for a in audits
    ]
    step = max(slots // 4, 1)
    marks = sorted({1, *range(step, slots + 1, step)})
    return SlotPlot(lines, [(x_of(m), str(m)) for m in marks], [(y_of(m), str(m)) for m in marks])
