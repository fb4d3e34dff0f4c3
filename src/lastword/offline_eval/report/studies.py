"""The sections of a report that show studies."""

from collections.abc import Sequence

import numpy as np

from lastword.offline_eval.report.sections import Section
from lastword.offline_eval.report.slot_plot import slot_plot_of
from lastword.offline_eval.report.tables import Cell, Table
from lastword.offline_eval.studies.backends import BackendAgreement
from lastword.offline_eval.studies.likes import Auc, LikeResult
from lastword.offline_eval.studies.position import PositionAudit


def position_section(audits: Sequence[PositionAudit]) -> Section:
    rows = [
        [
            Cell(audit.variant),
            Cell(_conclusion(audit)),
            *map(Cell, (f"{audit.users:,}", f"{audit.slots}")),
            *(Cell(f"{value:.1f}") for value in _position_figures(audit)),
        ]
        for audit in audits
    ]
    headings = ["Variant", "Finding", "Users", "Slots", "Mean rank", "First slot"]
    headings += ["Last slot", "Spread", "By chance", "Deviation"]
    note = (
        "Spread is the gap in mean rank between the worst slot and the best. With no liking for "
        "any slot, it stays within the chance figure 95% of the time. Deviation is the standard "
        "deviation of one user's rank over the slots."
    )
    summary = (
        "Each user's target is moved through every slot of the candidates, and its rank in the "
        "slate is noted. The users are the first whose target was among those candidates."
    )
    table = Table("The target's rank", headings, rows, note, text_columns=2)
    return Section("Position bias", summary, [], [table], audits, slot_plot_of(audits))


def _position_figures(audit: PositionAudit) -> list[float]:
    ranks = audit.mean_ranks
    spreads = [audit.spread, audit.chance_spread, audit.deviation]
    return [float(np.mean(ranks)), ranks[0], ranks[-1], *spreads]


def _conclusion(audit: PositionAudit) -> str:
    if not audit.deviation:
        return "The order has no effect"
    if audit.spread > audit.chance_spread:
        return "Some slots are favoured"
    return "No slot stands out"


def like_section(results: Sequence[LikeResult]) -> Section:
    def cell(auc: Auc) -> Cell:
        return Cell(f"{auc.value:.3f}", "{:.3f} to {:.3f}".format(*auc.interval))

    names = list(results[0].baselines)
    rows = [
        [Cell(r.variant), Cell(f"{r.users:,}"), Cell(f"{r.liked:.1%}"), cell(r.auc)]
        + [cell(r.baselines[name]) for name in names]
        for r in results
    ]
    headings = ["Variant", "Users", "Liked", "AUC", *(f"By the {name}" for name in names)]
    thresholds = " or ".join(sorted({f"{result.like_above:g}" for result in results}))
    summary = (
        "Each user's held-out item is judged from the earlier items and their ratings. "
        f"A like is a rating above {thresholds}."
    )
    table = Table("AUC on likes", headings, rows, "With 95% intervals. Chance is 0.5.")
    return Section(
        f"--task like, --split {results[0].conditions.split}", summary, [], [table], results
    )


def backends_section(results: Sequence[BackendAgreement]) -> Section:
    rows = [
        [Cell(r.variant), Cell(f"{r.users:,}")]
        + [Cell(f"{share:.0%}") for share in (r.same_first, r.same_list, r.same_items)]
        + [Cell(f"{r.largest_gap:.2g}")]
        for r in results
    ]
    headings = ["Variant", "Users", "Same first item", "Same top 10", "Shared items", "Largest gap"]
    note = "The gap is between an item's two scores."
    summary = "The same weights and prompts, run on each back end."
    table = Table("Agreement", headings, rows, note)
    return Section("vLLM against transformers", summary, [], [table], results)
