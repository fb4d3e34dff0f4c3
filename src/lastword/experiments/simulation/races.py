"""How many users it takes to reach a verdict, in a split test or by interleaving."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from lastword.experiments.config import Arm, Interleaving, LiveConfig, next_version
from lastword.experiments.plan import plan_request
from lastword.experiments.sequential import ALPHA, Responders
from lastword.experiments.simulation.results import PlantedLift, Races
from lastword.experiments.simulation.visitors import Visitor

K = 10
USER_LIMIT = 300_000
_ARMS = ["first", "second"]
_BLOCK = 256


@dataclass(frozen=True)
class Finish:
    users: float
    """Infinite if there was no verdict."""
    interval: tuple[float, float]
    """Of the second arm's clicks over the first's."""


class Track:
    """Two arms' lists for each visitor. `lift` is planted on the second."""

    def __init__(
        self, visitors: Sequence[Visitor], lists: Sequence[Sequence[list[str]]], lift: float = 0.0
    ) -> None:
        self._visitors = visitors
        self._lists = dict(zip(_ARMS, lists, strict=True))
        self._lift = lift
        best_orders = (
            sorted({*first, *second}, key=visitor.appeal, reverse=True)[:K]
            for visitor, first, second in zip(visitors, *lists, strict=True)
        )
        ceilings = map(Visitor.click_chance, visitors, best_orders)
        self._ceilings = np.fromiter(ceilings, float) * max(1 + lift, 1)

    def run(self, random: np.random.Generator, *, interleaved: bool) -> Finish:
        clicks, counts = self._clicks(random, interleaved), np.zeros(2)
        while block := list(islice(clicks, _BLOCK)):
            users, sides = zip(*block, strict=True)
            running = counts + np.eye(2)[list(sides)].cumsum(axis=0)
            decided = np.flatnonzero(_tally(running).differs(ALPHA))
            if len(decided):
                return Finish(users[decided[0]], _tally(running[decided[0]]).ratio_interval(ALPHA))
            counts = running[-1]
        return Finish(math.inf, _tally(counts).ratio_interval(ALPHA))

    def _clicks(self, random: np.random.Generator, interleaved: bool) -> Iterator[tuple[int, int]]:
        """For each click that counts, how many users have come, and the index of its arm."""
        config = LiveConfig(
            experiment=f"study-{random.integers(2**62)}",
            arms=[Arm(variant=name) for name in _ARMS],
            interleaving=Interleaving(arms=_ARMS) if interleaved else None,
        )
        live = next_version([], config, 0)
        rows, lucks = (
            random.integers(len(self._visitors), size=USER_LIMIT),
            random.random(USER_LIMIT),
        )
        # Users who would click on no slate tell the test nothing, and need no slate.
        for user in np.flatnonzero(lucks < self._ceilings[rows]).tolist():
            plan, row = plan_request(live, str(user), str(user), K), rows[user]
            display = plan.display([self._lists[arm.label][row] for arm in plan.arms])
            lift = self._lift if plan.arms[0].label == _ARMS[1] else 0.0
            place = self._visitors[row].click(display.shown, float(lucks[user]), lift)
            if place is not None:
                arm = display.teams[place] if display.teams else plan.arms[0].label
                if arm is not None:
                    yield user + 1, _ARMS.index(arm)


def summary(finishes: Sequence[Finish], second_is_better: bool, limit: int = USER_LIMIT) -> Races:
    decided = [finish for finish in finishes if finish.users < math.inf]
    right = sorted(run.users for run in decided if (run.interval[0] > 1) == second_is_better)
    middle = len(finishes) // 2
    return Races(
        runs=len(finishes),
        right=len(right),
        wrong=len(decided) - len(right),
        user_limit=limit,
        median_users=int(right[middle]) if middle < len(right) else None,
    )


def planted_lift(finishes: Sequence[Finish], lift: float, limit: int = USER_LIMIT) -> PlantedLift:
    covered = sum(finish.interval[0] <= 1 + lift <= finish.interval[1] for finish in finishes)
    return PlantedLift(**dict(summary(finishes, True, limit)), lift=round(lift, 4), covered=covered)


def _tally(counts: np.ndarray) -> Responders:
    return Responders(counts[..., 1:], counts[..., :1], np.ones(1))
