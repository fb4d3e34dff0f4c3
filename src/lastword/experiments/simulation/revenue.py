"""Tests on revenue, on a shop's real orders, checked after every one of them."""

import logging
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from lastword.core.arrays import Mask
from lastword.data.dataset import Dataset
from lastword.experiments.revenue import Spending
from lastword.experiments.sequential import ALPHA, Numbers, Responders
from lastword.experiments.simulation.orders import Orders
from lastword.experiments.simulation.races import Finish, planted_lift
from lastword.experiments.simulation.results import Alarms, RevenueLift, RevenueStudies

log = logging.getLogger(__name__)

BUYING = 0.05
_SAME_ARMS_USERS = 40_000
_USER_LIMIT = 200_000
_LIFT = 0.2
_NAIVE_Z = 1.959964
_NAIVE_FIRST_LOOK = 100
_CHUNK = 256

Draw = Callable[[], tuple[Orders, Mask]]
"""Gives orders, and for each user whether they are in the treated arm."""


def run_revenue_studies(dataset: Dataset, runs: int, seed: int) -> RevenueStudies:
    """Each A/A design gets `runs`, and each planted lift a tenth of that."""
    real, random = Orders.of(dataset), np.random.default_rng(seed)
    values, customers = real.amounts[real.amounts > 0], int(real.users.max()) + 1

    def own_customers(share: float) -> tuple[Orders, Mask]:
        return real, random.random(customers) < share

    def visitors(
        share: float, users: int = _SAME_ARMS_USERS, larger: float = 0, more: float = 0
    ) -> tuple[Orders, Mask]:
        is_treated = random.random(users) < share
        buyers = np.flatnonzero(random.random(users) < BUYING * (1 + more * is_treated))
        amounts = random.choice(values, len(buyers)) * (1 + larger * is_treated[buyers])
        return Orders(buyers, amounts), is_treated

    same_arms = [
        _false_alarms(f"{name}, {1 - share:.0%} to {share:.0%}", partial(draw, share), share, runs)
        for name, draw in (("The log's customers", own_customers), ("New visitors", visitors))
        for share in (0.5, 0.05)
    ]
    races = max(runs // 10, 1)
    planted = [
        _planted("Larger orders", partial(visitors, 0.5, _USER_LIMIT, larger=_LIFT), races),
        _planted("More buyers", partial(visitors, 0.5, _USER_LIMIT, more=_LIFT), races),
    ]
    return RevenueStudies(
        dataset=dataset.name,
        dataset_fingerprint=dataset.fingerprint,
        seed=seed,
        customers=customers,
        orders=len(values),
        returns=len(real.amounts) - len(values),
        median_order=round(float(np.median(values)), 2),
        largest_order=round(float(values.max()), 2),
        same_arms=same_arms,
        planted=planted,
    )


def _false_alarms(design: str, draw: Draw, share: float, runs: int) -> Alarms:
    log.info("A/A: %s.", design)
    ours = naive = 0
    for _ in range(runs):
        orders, is_treated = draw()
        odds = share / (1 - share)
        ours += _first_verdict(orders.spending(is_treated, odds).responders) is not None
        naive += _naively_differs(orders.spending(is_treated, odds, capped=False))
    return Alarms(design=design, runs=runs, false_alarms=ours, naive_false_alarms=naive)


def _planted(design: str, draw: Draw, runs: int) -> RevenueLift:
    log.info("Planting a lift: %s.", design.lower())
    finishes = [_finish(*draw()) for _ in range(runs)]
    return RevenueLift(**dict(planted_lift(finishes, _LIFT, _USER_LIMIT)), design=design)


def _finish(orders: Orders, is_treated: Mask) -> Finish:
    counts = orders.spending(is_treated, 1.0).responders
    if (look := _first_verdict(counts)) is None:
        return Finish(math.inf, counts[-1].ratio_interval(ALPHA))
    return Finish(orders.users[look] + 1, counts[look].ratio_interval(ALPHA))


def _first_verdict(counts: Responders) -> int | None:
    # The mixture is at most the best likelihood, which rules out most looks at little cost.
    treated, control, odds = counts.treated[:, 0], counts.control[:, 0], counts.odds[0]
    expected = (treated + control) / (1 + odds)
    best = scipy.special.rel_entr(treated, expected * odds)
    best += scipy.special.rel_entr(control, expected)
    looks = np.flatnonzero(best > -math.log(ALPHA))
    for start in range(0, len(looks), _CHUNK):
        chunk = looks[start : start + _CHUNK]
        if (differs := counts[chunk].differs(ALPHA)).any():
            return int(chunk[differs.argmax()])
    return None


def _naively_differs(spending: Spending) -> bool:
    """Welch's test of the plain means."""

    def by_arm(moment: Numbers) -> Numbers:
        return moment[_NAIVE_FIRST_LOOK:, :, 0].T

    users = by_arm(spending.users).clip(2)
    means = by_arm(spending.sums) / users
    errors = (by_arm(spending.squares) / users - means**2) / (users - 1)
    return bool(((means[0] - means[1]) ** 2 > _NAIVE_Z**2 * errors.sum(axis=0)).any())
