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
    with_lm = next((label for label in own if RETRIEVAL_ORDER in records[label].ablations), None)
    if with_lm:
        line, pays = _on_the_lm(with_lm, records[with_lm], records)
        lines.append(line)
        if choice == with_lm and not pays:
            choice, outcomes = _without_lm(with_lm, {label: records[label] for label in own})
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


def _on_the_lm(label: str, record: Record, records: dict[str, Record]) -> tuple[str, bool]:
    without = record.outcomes(RETRIEVAL_ORDER)
    gap, base = difference(record.outcomes(), without)[_METRIC], without.values[_METRIC].mean()
    pays = gap.interval[0] > 0 and gap.difference > _WORTHWHILE * base
    controls = [other for other in records.values() if _is_control(other, record)]
    cost = f"a request takes {record.latency.median_ms:.1f} ms"
    if controls:
        cost += f", against {controls[0].latency.median_ms:.1f} without it"
    verdict = "It earns its latency." if pays else "It is not shown to earn its latency."
    effect = f"With its LM, {label} is {_in_words(gap, float(base))} its retrievers' order"
    return f"{effect}, and {cost}. {verdict}", pays


def _without_lm(label: str, ranked: dict[str, Record]) -> tuple[str, Outcomes]:
    """The best control, or if none was replayed, the variant's own retrieval."""
    for name, other in ranked.items():
        if _is_control(other, ranked[label]):
            return name, other.outcomes()
    return f"{label} without its LM", ranked[label].outcomes(RETRIEVAL_ORDER)


def _is_control(other: Record, record: Record) -> bool:
    """Whether it has no LM, and scores at least what the record's retrievers do."""
    without = record.outcomes(RETRIEVAL_ORDER).values[_METRIC].mean()
    return (
        other.lm is None
        and other.variant not in RIVALS
        and other.metrics[_METRIC] >= without - 1e-9
    )


def _in_words(gap: Difference, base: float) -> str:
    side = "above" if gap.difference >= 0 else "below"
    if not base:
        return f"{abs(gap.difference):.4f} {side}"
    low, high = (bound / base for bound in gap.interval)
    return f"{abs(gap.difference) / base:.1%} ({low:+.1%} to {high:+.1%}) {side}"
