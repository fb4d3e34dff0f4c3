"""What results say beside each other: paired tests, the LM's part, and caveats."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

from lastword.artifacts.models import Model
from lastword.artifacts.records import Record
from lastword.offline_eval.metrics import Difference, difference, summarized
from lastword.offline_eval.served import ServedResult

Result = Record | ServedResult


@dataclass(frozen=True)
class Comparison:
    variant: str
    baseline: str
    users: int
    metrics: dict[str, Difference]


@dataclass(frozen=True)
class Weakened:
    """An LM variant with something taken away."""

    users: int
    metrics: dict[str, float]
    whole_less_this: dict[str, Difference]


def labels(results: Sequence[Result | Model]) -> list[str]:
    """Variants' names, with the version where one name stands for several."""
    counts = Counter(result.variant for result in results)
    return [
        f"{result.variant}@{result.model_version}" if counts[result.variant] > 1 else result.variant
        for result in results
    ]


def compare(results: Sequence[Result], baselines: Sequence[str] = ()) -> list[Comparison]:
    """Each result with those before it or, given `baselines`, with those variants only."""
    outcomes = [result.outcomes() for result in results]
    named = dict(zip(labels(results), outcomes, strict=True))
    first = [name for name in baselines if name in named]
    pairs = combinations([*first, *(name for name in named if name not in first)], 2)
    return [
        Comparison(
            variant,
            baseline,
            min(named[variant].users, named[baseline].users),
            difference(named[variant], named[baseline]),
        )
        for baseline, variant in pairs
        if not baselines or baseline in baselines
    ]


def ablations(record: Record) -> dict[str, Weakened]:
    whole, result = record.outcomes(), {}
    for name in record.ablations:
        weakened = record.outcomes(name)
        means = summarized(weakened.values)[0]
        result[name] = Weakened(weakened.users, means, difference(whole, weakened))
    return result


def caveats(results: Sequence[Result]) -> list[str]:
    """What a reader must know before trusting these figures."""
    found = []
    if any(result.conditions.split == "valid" for result in results):
        found.append(
            "Validation targets chose checkpoints and fitted the fusion and LM weights, so "
            "--split valid flatters those variants. Compare variants on --split test."
        )
    for label, result in zip(labels(results), results, strict=True):
        if isinstance(result, Record):
            found += [f"{label}: {note}." for note in result.notes]
            if result.trained_in:
                found.append(
                    f"{label} was trained on {result.trained_in!r}, and fitted to nothing of "
                    f"{result.dataset!r}."
                )
            elif result.trained_on != result.conditions.dataset_fingerprint:
                found.append(
                    f"{label} was trained on another version of {result.dataset!r}, so it may "
                    "lack new items, or have seen events that are now held out. Train it again "
                    "for a clean figure."
                )
        elif result.saw_targets:
            found.append(
                f"The served {label} was trained on all events, the targets included, so its "
                "accuracy here is inflated. Replay without --url for the true figure."
            )
        elif result.agreement is None:
            found.append(
                f"This workspace lacks {result.variant}@{result.model_version}, so its served "
                "lists were not compared with replayed ones, and what it trained on is unknown."
            )
    return found


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    summaries = [result.summary() for result in results]
    for summary, result in zip(summaries, results, strict=True):
        if isinstance(result, Record) and result.ablations:
            summary["ablations"] = {name: asdict(part) for name, part in ablations(result).items()}
    return {"results": summaries, "comparisons": [asdict(pair) for pair in compare(results)]}
