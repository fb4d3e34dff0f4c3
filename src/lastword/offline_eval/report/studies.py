"""The sections of a report that show studies."""

from collections.abc import Sequence

import numpy as np

from lastword.offline_eval.report.charts import Words, line_chart, range_chart
from lastword.offline_eval.report.sections import Section
from lastword.offline_eval.report.tables import Cell, Line, Table, share_cell
from lastword.offline_eval.studies.backends import BackendAgreement
from lastword.offline_eval.studies.cold_start import ColdStartAudit, Segment, share_of_text
from lastword.offline_eval.studies.decoding import DecodingResult
from lastword.offline_eval.studies.likes import LikeResult
from lastword.offline_eval.studies.position import PositionAudit


def position_section(audits: Sequence[PositionAudit]) -> Section:
    rows = [[audit.variant, _conclusion(audit), *_position_figures(audit)] for audit in audits]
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
    words = Words(
        "Rank against slot",
        "The slot that the target was shown in",
        "The target's mean rank",
        "Higher is better, and a level line means that no slot is favoured.",
    )
    chart = line_chart(words, {a.variant: a.mean_ranks for a in audits}, upside_down=True)
    return Section("Position bias", summary, [], [table], audits, charts=[chart])


def _position_figures(audit: PositionAudit) -> list[str]:
    ranks = audit.mean_ranks
    means = np.mean(ranks), ranks[0], ranks[-1], audit.spread, audit.chance_spread, audit.deviation
    return [f"{audit.users:,}", f"{audit.slots}", *(f"{value:.1f}" for value in means)]


def _conclusion(audit: PositionAudit) -> str:
    if not audit.deviation:
        return "The order has no effect"
    if audit.spread > audit.chance_spread:
        return "Some slots are favoured"
    return "No slot stands out"


def like_section(results: Sequence[LikeResult]) -> Section:
    def aucs(result: LikeResult) -> Line:
        found = [result.auc, *(result.baselines[name] for name in names)]
        return [Cell(f"{auc.value:.3f}", "{:.3f} to {:.3f}".format(*auc.interval)) for auc in found]

    names = list(results[0].baselines)
    rows = [[r.variant, f"{r.users:,}", f"{r.liked:.1%}", *aucs(r)] for r in results]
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
        [r.variant, f"{r.users:,}"]
        + [f"{share:.0%}" for share in (r.same_first, r.same_list, r.same_items)]
        + [f"{r.largest_gap:.2g}"]
        for r in results
    ]
    headings = ["Variant", "Users", "Same first item", "Same top 10", "Shared items", "Largest gap"]
    note = "The gap is between an item's two scores."
    summary = "The same weights and prompts, run on each back end."
    table = Table("Agreement", headings, rows, note)
    return Section("vLLM against transformers", summary, [], [table], results)


def decoding_section(results: Sequence[DecodingResult]) -> Section:
    rows = [
        [
            r.variant,
            f"{r.users:,}",
            f"{r.beams}",
            f"{r.ours_ms:.2f}",
            f"{r.generate_ms:.2f}",
            f"{r.generate_ms / r.ours_ms:.1f}",
            f"{r.same_list:.1%}",
            f"{r.largest_gap:.2g}",
        ]
        for r in results
    ]
    headings = ["Variant", "Users", "Beams", "Ours, ms", "generate, ms", "Times as fast"]
    note = (
        "Times are for a user, on one thread, in batches of 32 users of like history length. "
        "The gap is between the two scores at one place of a list."
    )
    summary = (
        "The same weights, decoded by Lastword's search and by transformers' generate with "
        "prefix_allowed_tokens_fn, over the whole catalog."
    )
    table = Table("Speed and agreement", [*headings, "Same list", "Largest gap"], rows, note)
    return Section("Beam search", summary, [], [table], results)


def cold_start_section(audits: Sequence[ColdStartAudit]) -> Section:
    first, names = audits[0], list(dict.fromkeys(name for a in audits for name in a.segments))

    def table(metric: str, title: str) -> Table:
        def cell(segment: Segment | None) -> str | Cell:
            return share_cell(segment.metrics[metric], segment.intervals[metric]) if segment else ""

        rows = [[a.variant, *(cell(a.segments.get(name)) for name in names)] for a in audits]
        return Table(title, ["Variant", *map(str.capitalize, names)], rows, f"Users: {sizes}.")

    sizes = ", ".join(f"{name} {segment.users:,}" for name, segment in first.segments.items())
    summary = (
        f"{first.cold_items:,} items ({first.share:.0%}) were held out of training with all their "
        "events, and then added as a server adds them. A target is cold if it is one of them. A "
        f"history is short with up to {first.short_history} events. "
    ) + " ".join(_cold_finding(audit, audits) for audit in audits)
    tables = [table("hit@10", "Hit@10"), table("ndcg@10", "NDCG@10")]
    hits = [
        (f"{a.variant}, {name} targets", s.metrics["hit@10"], s.intervals["hit@10"], name == "cold")
        for a in audits
        for name, s in a.segments.items()
        if name in ("cold", "warm")
    ]
    chart = range_chart(Words("Cold and warm targets", "Hit@10", note="With 95% intervals."), hits)
    title = f"Cold start, --split {first.conditions.split}"
    return Section(title, summary, [], tables, audits, charts=[chart])


def _cold_finding(audit: ColdStartAudit, audits: Sequence[ColdStartAudit]) -> str:
    finding = f"{audit.variant} gives cold items {audit.cold_slots:.1%} of its slots"
    if audit.variant != "text" and (part := share_of_text(audit, audits)) is not None:
        finding += f", and hits {part:.0%} as many cold targets as text"
    return finding + "."
