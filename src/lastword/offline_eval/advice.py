"""What a replay comes to, in a few plain lines."""

from collections.abc import Sequence

from lastword.artifacts.outcomes import Outcomes
from lastword.artifacts.records import Record
from lastword.offline_eval.accumulator import RETRIEVAL_ORDER
from lastword.offline_eval.comparisons import Result, labels
from lastword.offline_eval.metrics import Difference, difference

RIVALS = ("trending", "own-most", "popular")
_METRIC = "ndcg@10"
_WORTHWHILE = 0.01  # a smaller gain is within what another seed would change
_ROUNDING = 1e-9


def advice(results: Sequence[Result]) -> list[str]:
    """Which variant to ship, how far it is above the best rival, and whether its LM pays."""
    pairs = zip(labels(results), results, strict=True)
    records = {label: result for label, result in pairs if isinstance(result, Record)}
    ranked = sorted(records, key=lambda label: -records[label].metrics[_METRIC])
    rival = next((label for label in ranked if records[label].variant in RIVALS), None)
    own = [label for label in ranked if records[label].variant not in RIVALS]
    if not own:
        return []
    choice, outcomes, lines = own[0], records[own[0]].outcomes(), []
    contenders = {label: records[label] for label in own}
    with_lm = next((label for label in own if RETRIEVAL_ORDER in records[label].ablations), None)
    if with_lm:
        line, pays = _on_the_lm(with_lm, records[with_lm], contenders)
        lines.append(line)
        if choice == with_lm and not pays:
            choice, outcomes = _without_lm(with_lm, contenders)
    score = outcomes.values[_METRIC].mean()
    if rival is None:
        missing = "No trivial rival was replayed: name `popular` too, to see what it is worth."
        return [f"Ship {choice} (NDCG@10 {score:.4f}).", missing, *lines]
    gap = difference(outcomes, records[rival].outcomes())[_METRIC]
    theirs = records[rival].metrics[_METRIC]
    against = f"{choice} is {_in_words(gap, theirs)} {rival}, the best trivial rival"
    against += f" (NDCG@10 {score:.4f} against {theirs:.4f})."
    if gap.interval[0] > 0:
        return [f"Ship {choice}.", against, *lines]
    return [f"Ship {rival}: no variant is surely better.", against, *lines]


def _on_the_lm(label: str, record: Record, ranked: dict[str, Record]) -> tuple[str, bool]:
    """An LM has to beat the best that needs none, which may not be its own retrievers."""
    baseline, without = "its retrievers' order", record.outcomes(RETRIEVAL_ORDER)
    cost = f"a request takes {record.latency.median_ms:.1f} ms"
    if name := _best_control(record, ranked):
        control = ranked[name]
        cost += f", against {control.latency.median_ms:.1f} without it"
        if _lead(control, without) > _ROUNDING:
            baseline, without = f"{name}, which has none", control.outcomes()
    gap, base = difference(record.outcomes(), without)[_METRIC], without.values[_METRIC].mean()
    pays = gap.interval[0] > 0 and gap.difference > _WORTHWHILE * base
    verdict = "It earns its latency." if pays else "It is not shown to earn its latency."
    effect = f"With its LM, {label} is {_in_words(gap, float(base))} {baseline}"
    return f"{effect}, and {cost}. {verdict}", pays


def _without_lm(label: str, ranked: dict[str, Record]) -> tuple[str, Outcomes]:
    """The best control, or if none was replayed, the variant's own retrieval."""
    if name := _best_control(ranked[label], ranked):
        return name, ranked[name].outcomes()
    return f"{label} without its LM", ranked[label].outcomes(RETRIEVAL_ORDER)


def _best_control(record: Record, ranked: dict[str, Record]) -> str | None:
    """The first variant that has no LM, and scores at least what the record's retrievers do."""
    without = record.outcomes(RETRIEVAL_ORDER)
    for name, other in ranked.items():
        if other.lm is None and _lead(other, without) >= -_ROUNDING:
            return name
    return None


def _lead(record: Record, other: Outcomes) -> float:
    return difference(record.outcomes(), other)[_METRIC].difference


def _in_words(gap: Difference, base: float) -> str:
    side = "above" if gap.difference >= 0 else "below"
    if not base:
        return f"{abs(gap.difference):.4f} {side}"
    low, high = (bound / base for bound in gap.interval)
    return f"{abs(gap.difference) / base:.1%} ({low:+.1%} to {high:+.1%}) {side}"
