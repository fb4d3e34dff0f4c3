"""The tables of a report, as text that any of its formats can lay out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lastword.artifacts.records import Latency, LmUse, Machine, Record, TargetKind
from lastword.offline_eval.accumulator import RETRIEVAL_ORDER
from lastword.offline_eval.comparisons import Result, ablations, compare, labels
from lastword.offline_eval.metrics import Difference
from lastword.offline_eval.served import ServedResult

HEADINGS = {
    "hit@1": "Hit@1",
    "hit@5": "Hit@5",
    "ndcg@5": "NDCG@5",
    "hit@10": "Hit@10",
    "ndcg@10": "NDCG@10",
    "mrr@10": "MRR@10",
    "retrieval_recall": "Retrieval recall",
    "coverage": "Coverage",
}
_ABLATIONS = {
    RETRIEVAL_ORDER: "its retrieval order",
    "lm-alone": "the LM alone",
    "blank-history": "the LM's history blanked",
    "dense-alone": "its dense scores alone",
}
_PAIRED_HEADINGS = ["Δ Hit@10", "p", "Δ NDCG@10", "p"]


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Such as an interval, which is shown smaller."""
    tone: Literal["", "best", "gain", "loss"] = ""


Line = list[str | Cell]


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: Sequence[Sequence[str | Cell]]
    note: str = ""
    text_columns: int = 1
    """The rest hold numbers."""

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]


def tables_of(results: Sequence[Result], baselines: Sequence[str] = ()) -> list[Table]:
    """For results under the same conditions. Tables with nothing to show are left out."""
    named = list(zip(labels(results), results, strict=True))
    records = {label: result for label, result in named if isinstance(result, Record)}
    tables = [
        _accuracy(results),
        _comparisons(results, baselines),
        _target_kinds(named),
        _contribution(records),
        _lm_use(records),
        _costs(records),
        served_table([result for result in results if isinstance(result, ServedResult)]),
    ]
    return [table for table in tables if table.rows]


def _accuracy(results: Sequence[Result]) -> Table:
    names = [name for name in HEADINGS if any(name in result.metrics for result in results)]

    def cell(result: Result, name: str) -> str | Cell:
        if name not in result.metrics:
            return ""
        value = result.metrics[name]
        others = [other.metrics[name] for other in results if name in other.metrics]
        return share_cell(value, result.intervals.get(name, ()), value == max(others) > min(others))

    rows = [
        [label, f"{result.users:,}", *(cell(result, name) for name in names)]
        for label, result in zip(labels(results), results, strict=True)
    ]
    note = "With 95% intervals."
    if asks := sorted({result.walk.asks for result in results if result.walk}):
        counts = " or ".join(f"{count:,}" for count in asks)
        note = f"Means over {counts} asks, with 95% intervals that cluster by user."
    if "coverage" in names:
        note += " Coverage is the share of the catalog in any user's top 10."
    records = [r for r in results if isinstance(r, Record) and "retrieval_recall" in r.metrics]
    if depths := sorted({record.candidates for record in records}):
        listed = " or ".join(map(str, depths))
        note += f" Retrieval recall is the share of targets among the {listed} candidates."
    if any(record.asked_users is not None for record in records):
        note += " A run that skipped the LM for sure misses has no coverage."
    return Table("Accuracy", ["Variant", "Users", *(HEADINGS[name] for name in names)], rows, note)


def _comparisons(results: Sequence[Result], baselines: Sequence[str]) -> Table:
    rows: list[Line] = [
        [pair.variant, pair.baseline, f"{pair.users:,}", *_paired(pair.metrics)]
        for pair in compare(results, baselines)
    ]
    note = (
        "The variant less the baseline, by paired t-tests over users, with 95% intervals. "
        "No p-value is adjusted for the number of tests."
    )
    headings = ["Variant", "Baseline", "Users", *_PAIRED_HEADINGS]
    return Table("Paired comparisons", headings, rows, note, text_columns=2)


def _target_kinds(named: list[tuple[str, Result]]) -> Table:
    def figures(kind: TargetKind) -> list[str]:
        return [f"{kind.asks:,}", f"{kind.share_of_targets:.0%}", f"{kind.share_of_lists:.0%}"]

    rows = [
        [label, name, *figures(kind), share(kind.ndcg)]
        for label, result in named
        for name, kind in (result.walk.kinds.items() if result.walk else ())
        if kind.ndcg is not None
    ]
    note = (
        "The same lists against one kind of target, in the asks that have any. An item is new to "
        "the shop until a week after its first event."
    )
    headings = ["Variant", "Kind", "Asks", "Of the targets", "Of the lists", "NDCG@10"]
    return Table("Repeats and new items", headings, rows, note, text_columns=2)


def _contribution(records: dict[str, Record]) -> Table:
    rows: list[Line] = [
        [
            label,
            _ABLATIONS.get(name, name),
            f"{part.users:,}",
            *(share(part.metrics[metric]) for metric in ("hit@10", "ndcg@10")),
            *_paired(part.whole_less_this),
        ]
        for label, record in records.items()
        for name, part in ablations(record).items()
    ]
    note = (
        "Hit and NDCG are the weakened variant's. Δ is the whole variant's gain on those users. "
        "The retrieval order of a variant with no retriever is popularity."
    )
    headings = ["Variant", "Against", "Users", "Hit@10", "NDCG@10", *_PAIRED_HEADINGS]
    return Table("What the LM contributes", headings, rows, note, text_columns=2)


def _lm_use(records: dict[str, Record]) -> Table:
    def figures(use: LmUse, changed: float | None) -> list[str]:
        shares = (use.invented, use.repeated, use.disallowed, use.filled, use.unanswered, changed)
        return [f"{use.users:,}", _amount(use.tokens), *(f"{part or 0:.1%}" for part in shares)]

    rows = [
        [label, use.backend or "in process", *figures(use, record.lm_changed_first)]
        for label, record in records.items()
        if (use := record.lm)
    ]
    headings = ["Variant", "Back end", "Users", "Tokens a request", "Invented", "Repeated"]
    headings += ["Not allowed", "Filled in", "No answer", "New first item"]
    note = (
        "Invented, repeated and not allowed (seen, mostly) are shares of what the LM named. Filled "
        "in is the share of the slates that came from the retriever or popularity. The last two "
        "are shares of users: with no usable item from the LM, and with a first item that is not "
        "retrieval's."
    )
    return Table("What the LM wrote", headings, rows, note, text_columns=2)


def _costs(records: dict[str, Record]) -> Table:
    rows = [
        [
            label,
            *_latency(record.latency),
            _amount(record.users_per_second),
            _amount(record.replay_seconds),
            Cell(_amount(record.training.seconds), "cut short" * record.training.cut_short),
            _amount(record.training.cpu_seconds),
            f"{record.training.threads}",
            f"{record.training.peak_memory_mib:,}",
        ]
        for label, record in records.items()
    ]
    headings = ["Variant", "Median ms", "p99 ms", "Batched users/s", "Replay s", "Training s"]
    note = (
        "Latency is of single queries, in process, on one thread. Replay time includes loading "
        "and the LM's ablations, and cached answers at their first cost. Training includes the "
        "parts that variants share."
    )
    return Table("Cost", [*headings, "CPU s", "Threads", "Peak MiB"], rows, note)


def served_table(results: Sequence[ServedResult]) -> Table:
    def agreement(result: ServedResult) -> Line:
        if (counts := result.agreement) is None:
            return ["unknown"] * 3
        different = Cell(f"{counts.different:,}", tone="loss" if counts.different else "")
        return [f"{counts.equal / len(result.outcomes()):.2%}", f"{counts.near_ties:,}", different]

    rows = [
        [
            result.variant,
            f"{result.users:,}",
            f"{result.connections}",
            *_latency(result.latency),
            _amount(result.users_per_second),
            *agreement(result),
            f"{result.asked_again:,}",
        ]
        for result in results
    ]
    headings = ["Variant", "Users", "Connections", "Median ms", "p99 ms", "Requests/s"]
    headings += ["Equal lists", "Near-ties", "Different", "Degraded"]
    note = (
        "Latency is the client's, over HTTP. Each served top 10 is equal to the one replayed in "
        "process, differs only at near-ties, or is different. A degraded answer is not scored, "
        "but asked for again."
    )
    return Table("Through a live server", headings, rows, note)


def share(value: float, sign: str = "") -> str:
    """As papers print them: four places and no leading zero."""
    return f"{value:{sign}.4f}".replace("0.", ".")


def share_cell(value: float, interval: Sequence[float], best: bool = False) -> Cell:
    return Cell(share(value), " to ".join(map(share, interval)), "best" if best else "")


def hardware(machine: Machine) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions.items())
    return (
        f"{machine.processor}, {machine.cores} cores, {machine.memory_gib:g} GiB, "
        f"{machine.gpu or 'no GPU'}, {machine.system}; {versions}"
    )


def _paired(differences: dict[str, Difference]) -> list[Cell]:
    cells = []
    for gap in (differences["hit@10"], differences["ndcg@10"]):
        low, high = gap.interval
        detail = f"{share(low, '+')} to {share(high, '+')}"
        text = share(gap.difference, "+")
        cells.append(Cell(text, detail, "gain" if low > 0 else "loss" if high < 0 else ""))
        cells.append(Cell("<.001" if gap.p_value < 0.001 else f"{gap.p_value:.3f}".lstrip("0")))
    return cells


def _latency(latency: Latency) -> Line:
    interval = "{:,.2f} to {:,.2f}".format(*latency.median_interval_ms)
    return [Cell(f"{latency.median_ms:,.2f}", interval), f"{latency.p99_ms:,.2f}"]


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
