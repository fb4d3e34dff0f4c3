"""The user-level figures of an A/B test: rates, lifts and the sample ratio."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from lastword.experiments.cohorts import Cohorts
from lastword.experiments.config import ConfigVersion, Goal
from lastword.experiments.results import Lift, LiftPoint, Outcomes, SampleRatio
from lastword.experiments.revenue import cap_of
from lastword.experiments.sequential import ALPHA, SAMPLE_RATIO_ALPHA, Responders
from lastword.experiments.split import steady_shares

_SERIES_POINTS = 40
_EVER = np.iinfo(np.int64).max
_NO_SALES = pl.DataFrame(schema={"request_id": pl.String, "time": pl.Int64, "value": pl.Float64})


class Comparison:
    """Takes the versions of one experiment, its plain requests, and what followed slates."""

    def __init__(
        self,
        versions: Sequence[ConfigVersion],
        requests: pl.DataFrame,
        responses: pl.DataFrame,
        sales: pl.DataFrame = _NO_SALES,
    ) -> None:
        self._versions = versions
        self._requests = requests
        self._responses = responses
        self._sales = sales
        self._live = {entry.version: set(steady_shares([entry.split])) for entry in versions}
        self._cohorts: dict[tuple[int, ...], Cohorts] = {}
        contests = list(filter(self._is_contest, versions)) or [versions[-1]]
        # The control stays so when arms are reordered. If it leaves, the next oldest takes over.
        seniority = {arm: None for e in contests for arm, w in e.config.weights.items() if w}
        self.first_control = next(iter(seniority))
        self.contenders = [arm for arm in seniority if arm in self._live[contests[-1].version]]
        """The arms that were compared last, which the verdict is about."""
        self.control = self.contenders[0]
        beside = [arms for arms in self._live.values() if self.control in arms]
        self.challengers = sorted(set().union(*beside) - {self.control})
        self.alpha = ALPHA / max(len(self.challengers), 1)

    def cohorts(self, *arms: str) -> Cohorts:
        """Of the versions in which all these arms had weight.

        Time that an arm spent alone is left out if it later had a rival, so that users from
        before a test enter it like any others.
        """
        live = [entry for entry in self._versions if self._live[entry.version] >= set(arms)]
        chosen = list(filter(self._is_contest, live)) or live
        key = tuple(entry.version for entry in chosen)
        if key not in self._cohorts:
            self._cohorts[key] = Cohorts(chosen, self._requests, self._responses, self._sales)
        return self._cohorts[key]

    @cached_property
    def revenue_cap(self) -> float | None:
        totals = self.cohorts().sales.group_by("user_id").agg(pl.col("value").sum())
        return cap_of(totals["value"].to_numpy())

    def outcomes(self, arm: str) -> Outcomes:
        cohorts, own = self.cohorts(arm), pl.col("arm") == arm
        users = len(cohorts.users.filter(own))
        clickers = len(cohorts.responders("click").filter(own))
        converters = len(cohorts.responders("purchase").filter(own))
        revenue = float(cohorts.sales.filter(own)["value"].sum())
        return Outcomes(
            name=arm,
            users=users,
            clickers=clickers,
            converters=converters,
            click_rate=clickers / users if users else None,
            conversion_rate=converters / users if users else None,
            revenue=revenue,
            revenue_per_user=revenue / users if users else None,
            click_lift=self._lift("click", arm),
            conversion_lift=self._lift("purchase", arm),
            revenue_lift=self._lift("revenue", arm),
        )

    def series(self, goal: Goal, arm: str) -> list[LiftPoint]:
        """Looks at even steps of activity, so that idle hours take no room in a plot."""
        if arm not in self.challengers:
            return []
        cohorts, pair = self.cohorts(arm, self.control), pl.col("arm").is_in([arm, self.control])
        arrivals = np.sort(cohorts.users.filter(pair)["time"].to_numpy())
        if not len(arrivals):
            return []
        events = cohorts.sales if goal == "revenue" else cohorts.responders(goal)
        activity = np.concatenate([arrivals, events.filter(pair)["time"].to_numpy()])
        steps = np.linspace(0, 1, _SERIES_POINTS + 1)[1:]
        looks = np.unique(np.quantile(activity, steps, method="higher")).tolist()
        return [
            LiftPoint(
                time=time,
                users=int(arrivals.searchsorted(time, side="right")),
                **dict(self._lift_from(*evidence)),
            )
            for time, evidence in zip(looks, self._evidence(goal, arm, looks), strict=True)
        ]

    def users_needed(self, goal: Goal) -> int | None:
        """Until a challenger that leads beats the control, or else until all have lost to it."""
        ahead: list[float] = []
        behind: list[float] = []
        for arm in set(self.contenders) - {self.control}:
            ((ratio, responders),) = self._evidence(goal, arm, [_EVER])
            if ratio is None or not (growth := responders.growth_to_decide(ratio, self.alpha)):
                return None
            users = len(self.cohorts(arm, self.control).users)
            (ahead if ratio > 1 else behind).append((growth - 1) * users)
        needed = min(ahead) if ahead else max(behind, default=0)
        return math.ceil(float(f"{needed:.2g}")) or None

    def sample_ratio(self) -> SampleRatio:
        cohorts = self.cohorts()
        arms = sorted({arm for split in cohorts.splits for _, arm in split})
        arrivals = cohorts.users["entry"].value_counts().rows()
        p_value = math.exp(-max(cohorts.log_split_evidence(), 0))
        return SampleRatio(
            alarm=p_value < SAMPLE_RATIO_ALPHA,
            p_value=p_value,
            users={arm: int((cohorts.users["arm"] == arm).sum()) for arm in arms},
            expected={
                arm: sum(count * cohorts.share(arm, entry, entry) for entry, count in arrivals)
                for arm in arms
            },
        )

    def _is_contest(self, entry: ConfigVersion) -> bool:
        return len(self._live[entry.version]) > 1

    def _evidence(
        self, goal: Goal, arm: str, looks: Sequence[int]
    ) -> list[tuple[float | None, Responders]]:
        """At each look, the estimated ratio to the control and the counts behind it."""
        cohorts = self.cohorts(arm, self.control)
        if goal == "revenue":
            cap = self.revenue_cap or 1.0
            spendings = [cohorts.spending(arm, self.control, cap, look) for look in looks]
            return [(spending.ratio(), spending.responders) for spending in spendings]
        contrast = cohorts.contrast(goal, arm, self.control, looks)
        return [(contrast.ratio(look), contrast.responders[look]) for look in range(len(looks))]

    def _lift(self, goal: Goal, arm: str) -> Lift | None:
        if arm not in self.challengers:
            return None
        return self._lift_from(*self._evidence(goal, arm, [_EVER])[0])

    def _lift_from(self, ratio: float | None, responders: Responders) -> Lift:
        low, high = responders.ratio_interval(self.alpha)
        return Lift(
            estimate=None if ratio is None else ratio - 1,
            low=low - 1,
            high=None if math.isinf(high) else high - 1,
        )
