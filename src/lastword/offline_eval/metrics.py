"""Ranking metrics with 95% intervals and paired tests."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lastword.artifacts.outcomes import Outcomes, Ranks
from lastword.artifacts.records import Latency
from lastword.core.arrays import Rows

_TAIL = 0.025
_Z = float(special.ndtri(1 - _TAIL))

Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    """One metric of a variant less that of its baseline."""

    difference: float
    interval: Interval
    p_value: float


def ranks_of(slates: Rows, targets: Rows) -> Ranks:
    """`slates` has a row for each user, padded with -1."""
    hits = slates == targets[:, None]
    return np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, 0).astype(np.uint8)


def per_user(ranks: Ranks) -> dict[str, np.ndarray]:
    return Outcomes.of_ranks(ranks).values


def coverage(slates: Rows, catalog_size: int) -> float:
    """The share of the catalog that stands in any slate."""
    return len(np.unique(slates[slates >= 0])) / max(catalog_size, 1)


def summarized(values: dict[str, np.ndarray]) -> tuple[dict[str, float], dict[str, Interval]]:
    """Each metric's mean over the users, and its interval."""
    means = {name: float(column.mean()) for name, column in values.items()}
    return means, {name: mean_interval(column) for name, column in values.items()}


def summary_of(outcomes: Outcomes) -> tuple[dict[str, float], dict[str, Interval]]:
    """As `summarized`, with intervals that widen where one user's asks go alike."""
    means, intervals = summarized(values := outcomes.values)
    for name, column in values.items() if outcomes.users < len(outcomes) else ():
        reach = float(special.stdtrit(max(outcomes.users - 1, 1), 1 - _TAIL)) * outcomes.error_of(
            column
        )
        low, high = intervals[name]
        intervals[name] = (
            max(min(low, means[name] - reach), 0),
            min(max(high, means[name] + reach), 1),
        )
    return means, intervals


def mean_interval(values: np.ndarray) -> Interval:
    """Wilson's interval, carried over from shares to values in [0, 1] that are mostly zero.

    Their variance is `mean * (gain - mean)`, where `gain` is the size of a typical hit. With few
    hits, the usual normal interval would miss the truth up to three times too often.
    """
    mean, pull = float(values.mean()), _Z**2 / len(values)
    gain = float((values @ values + 1) / (values.sum() + 1))  # as if with one more perfect hit
    centre = (mean + pull * gain / 2) / (1 + pull)
    reach = (pull * (mean * max(gain - mean, 0) + pull * gain**2 / 4)) ** 0.5 / (1 + pull)
    return max(0.0, min(centre - reach, mean)), min(1.0, max(centre + reach, mean))


def difference(outcomes: Outcomes, baseline: Outcomes) -> dict[str, Difference]:
    """Paired t-tests on the cases that both have, clustered by user."""
    shared = slice(min(len(outcomes), len(baseline)))
    ours, theirs = outcomes[shared].values, baseline[shared].values
    return {name: paired_gap(ours[name] - theirs[name], outcomes[shared]) for name in ours}


def paired_gap(gaps: np.ndarray, cases: Outcomes | None = None) -> Difference:
    """Of differences between -1 and 1: one for each user, unless `cases` says whose they are."""
    mean, count = float(gaps.mean()), len(gaps) if cases is None else cases.users
    if np.ptp(gaps) == 0 or count == 1:
        # A t-test needs spread. Bound the share of users that could differ and went unseen.
        unseen = 1 - _TAIL ** (1 / count)
        interval = (mean - unseen * (1 + mean), mean + unseen * (1 - mean))
        return Difference(mean, interval, 2 * 0.5**count if mean else 1.0)
    error = float(gaps.std(ddof=1)) / count**0.5 if cases is None else cases.error_of(gaps)
    error = max(error, 1e-12)
    reach = float(special.stdtrit(count - 1, 1 - _TAIL)) * error
    p_value = 2 * float(special.stdtr(count - 1, -abs(mean) / error))
    return Difference(mean, (max(mean - reach, -1.0), min(mean + reach, 1.0)), p_value)


def latency_of(seconds: list[float]) -> Latency:
    """The median's interval is from order statistics, so it assumes no distribution."""
    times = np.sort(seconds) * 1000
    outside = max(int((len(times) - _Z * len(times) ** 0.5) / 2) - 1, 0)
    return Latency(
        queries=len(times),
        median_ms=round(float(np.median(times)), 3),
        p99_ms=round(float(np.quantile(times, 0.99)), 3),
        median_interval_ms=(round(times[outside], 3), round(times[-1 - outside], 3)),
    )
