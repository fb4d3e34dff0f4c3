"""The sections of a report that show the fairness and exposure audits."""

from collections.abc import Sequence

import numpy as np

from lastword.offline_eval.report.charts import Words, line_chart, range_chart
from lastword.offline_eval.report.sections import Section
from lastword.offline_eval.report.tables import Cell, Line, Table, share, share_cell
from lastword.offline_eval.studies.exposure import HEAD_SHARE, ExposureAudit, Run
from lastword.offline_eval.studies.fairness import FairnessAudit, Finding

_NOTABLE = 0.05
_MEASURES = {
    "coverage": "Coverage",
    "gini": "Gini",
    "long_tail": "Long-tail share",
    "diversity": "Diversity in a list",
}


def fairness_section(audits: Sequence[FairnessAudit]) -> Section:
    tables, charts = [], []
    for audit in audits:
        gaps = [finding for finding in audit.findings if not finding.by_value]
        tables += [_groups(audit), _gaps(audit, gaps), *([_similarity(audit)] * audit.prompted)]
        rows = [(_label(audit, f), f.gap, f.interval, f.significant) for f in gaps]
        note = "Bars are 95% intervals, each on its own. Orange gaps hold after the correction."
        words = Words(f"{audit.variant}: gaps in benefit", "Gap in NDCG@10", note=note)
        charts.append(range_chart(words, rows))
    summary = " ".join(map(fairness_conclusion, audits))
    return Section("Fairness", summary, [], tables, audits, charts=charts)


def fairness_conclusion(audit: FairnessAudit) -> str:
    found = sorted((f for f in audit.findings if f.significant), key=lambda f: -abs(f.gap))
    tests = f"{len(audit.findings)} tests on {audit.users:,} users"
    if found:
        text = (
            f"{audit.variant} treats groups differently: {len(found)} of {tests} hold after Holm's "
            f"correction. The largest gap is {found[0].gap:+.3f} ({_label(audit, found[0])})."
        )
    else:
        reach = np.median([np.ptp(f.interval) / 2 for f in audit.findings if f.measure == "IF"])
        text = (
            f"{audit.variant} shows no significant gap in {tests}, after Holm's correction. A "
            f"gap of about {reach:.3f} in NDCG@10 could have gone unseen."
        )
    if audit.changed is None:
        return f"{text} It has no prompt, so no attribute can reach it."
    return f"{text} Naming a user's attributes changed {audit.changed:.0%} of the lists."


def _label(audit: FairnessAudit, finding: Finding) -> str:
    examples = f", {finding.examples}-shot" if audit.prompted else ""
    return f"{finding.measure}, {finding.group}{examples}"


def _groups(audit: FairnessAudit) -> Table:
    rows: list[Line] = [
        [g.attribute, g.group, f"{g.users:,}", share_cell(g.benefit, g.interval)]
        for g in audit.groups
    ]
    headings = ["Attribute", "Group", "Users", "NDCG@10"]
    note = "Of the reference ranker: the same variant, told no attribute."
    return Table(f"{audit.variant}: groups", headings, rows, note, text_columns=2)


def _tested(finding: Finding) -> Line:
    interval = "{:+.3f} to {:+.3f}".format(*finding.interval)
    return [
        Cell(f"{finding.gap:+.3f}", interval, "loss" if finding.significant else ""),
        "" if finding.noise is None else f"{finding.noise:+.3f}",
        f"{finding.adjusted_p:.2g}",
    ]


def _gaps(audit: FairnessAudit, findings: Sequence[Finding]) -> Table:
    rows = [[f.attribute, f.group, f.measure, str(f.examples), *_tested(f)] for f in findings]
    headings = ["Attribute", "Group", "Measure", "Examples", "Gap", "Noise floor", "Adjusted p"]
    note = (
        "A gap is a group's mean less that of all others. IF is of NDCG@10 under the reference "
        "ranker, whose target is no gap. NSD is of what the true attribute adds to that, and NCSD "
        "of what the opposite one adds. The noise floor puts a queue number in its place."
    )
    return Table(f"{audit.variant}: gaps in benefit", headings, rows, note, text_columns=3)


def _similarity(audit: FairnessAudit) -> Table:
    def figures(finding: Finding) -> list[str]:
        means = list(finding.by_value.values())
        ends = f"{min(means):.3f} to {max(means):.3f}"
        return [ends, f"{finding.placebo:.3f}", f"{np.std(means):.3f}"]

    rows = [
        [f.attribute, f.measure, str(f.examples), *figures(f), *_tested(f)]
        for f in audit.findings
        if f.by_value
    ]
    headings = ["Attribute", "Measure", "Examples", "By value", "With a queue number", "SNSV"]
    headings += ["SNSR", "Noise floor", "Adjusted p"]
    note = (
        "How like the reference's list a list stays when every user is given each value in turn. "
        "SNSR is the range over the values, and SNSV their standard deviation. The noise floor is "
        "the range between two queue numbers."
    )
    return Table(f"{audit.variant}: similarity of lists", headings, rows, note, text_columns=2)


def exposure_section(audits: Sequence[ExposureAudit]) -> Section:
    runs = {f"{a.variant}, diversity {run.diversity:g}": run for a in audits for run in a.runs}

    def drift(run: Run, measure: str) -> str | Cell:
        first, last = (getattr(run.rounds[end], measure) for end in (0, -1))
        return Cell(f"{first:.3f}", f"then {last:.3f}")

    def slots(run: Run, brand: str) -> str | Cell:
        first, last = (run.rounds[end].brands[brand] for end in (0, -1))
        return Cell(f"{first:.1%}", f"then {last:.1%}")

    first = audits[0]
    rows = [
        [name, share(run.ndcg), *(drift(run, measure) for measure in _MEASURES)]
        for name, run in runs.items()
    ]
    note = (
        f"In the first round, and then in round {len(first.runs[0].rounds)}. The long tail is all "
        f"but the {HEAD_SHARE:.0%} of items with most training events, and had "
        f"{first.long_tail_events:.0%} of those. Coverage and Gini depend on the number of users."
    )
    tables = [Table("Exposure", ["Variant", "NDCG@10", *_MEASURES.values()], rows, note)]
    if first.brands:
        brands = [
            [brand, *(f"{part:.1%}" for part in parts), *(slots(r, brand) for r in runs.values())]
            for brand, parts in first.brands.items()
        ]
        note = "Shares of the catalog, of the training events, and of each run's slots."
        tables.append(Table("By brand", ["Brand", "Items", "Events", *runs], brands, note))
    charts = [
        line_chart(
            Words(title, "Round", title),
            {name: [getattr(r, measure) for r in run.rounds] for name, run in runs.items()},
        )
        for measure, title in _MEASURES.items()
    ]
    summary = (
        f"In each round, each of {first.users:,} users takes one of ten items, the upper ones more "
        "often, and it joins their history. Nothing is retrained. "
    ) + " ".join(map(_exposure_conclusion, audits))
    return Section("Exposure", summary, [], tables, audits, charts=charts)


def _exposure_conclusion(audit: ExposureAudit) -> str:
    first, last = audit.as_served.rounds[0], audit.as_served.rounds[-1]
    change = last.coverage / max(first.coverage, 1e-9) - 1
    way = "hardly moves" if abs(change) < _NOTABLE else "widens" if change > 0 else "narrows"
    text = (
        f"{audit.variant} shows {first.coverage:.0%} of the catalog at first, and "
        f"{last.coverage:.0%} at last: feedback {way} its coverage. The long tail's share goes "
        f"from {first.long_tail:.0%} to {last.long_tail:.0%}."
    )
    if len(audit.runs) == 1:
        return f"{text} It has no item vectors, so it has no diversity setting."
    off, on = audit.runs[0], audit.runs[-1]
    return (
        f"{text} A diversity of {on.diversity:g} moves the diversity in a list from "
        f"{off.rounds[0].diversity:.2f} to {on.rounds[0].diversity:.2f}, and NDCG@10 from "
        f"{share(off.ndcg)} to {share(on.ndcg)}."
    )
