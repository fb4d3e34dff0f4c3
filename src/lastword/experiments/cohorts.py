"""Compares users only with those who arrived under the same weights and stayed as long.

Pooling across a ramp would credit the growing arm with whatever else changed over time. So a user
belongs to the arm and period of their first request, and their first response counts only if no
later split has moved them. The splits say exactly what share of each arm stays, which gives every
pair of entry and response periods its own odds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import polars as pl

from lastword.experiments.config import ConfigVersion
from lastword.experiments.plan import user_point
from lastword.experiments.revenue import Spending
from lastword.experiments.sequential import Numbers, Responders, log_split_evidence
from lastword.experiments.split import Split, arm_at, steady_shares


class Cohorts:
    """The users of some versions of one experiment.

    `requests` has `request_id`, `user_id`, `arm`, `config_version` and `time`, and `responses` is
    what attribution gave. `sales` is what `read_sales` gave.
    """

    def __init__(
        self,
        versions: Sequence[ConfigVersion],
        requests: pl.DataFrame,
        responses: pl.DataFrame,
        sales: pl.DataFrame,
    ) -> None:
        runs = [list(run) for _, run in groupby(versions, key=lambda entry: entry.split)]
        self.splits: list[Split] = [run[0].split for run in runs]
        self._experiment = versions[0].config.experiment if versions else ""
        self._shares: dict[tuple[int, int], dict[str, float]] = {}
        periods = pl.DataFrame(
            [(entry.version, period) for period, run in enumerate(runs) for entry in run],
            schema={"config_version": pl.Int64, "period": pl.Int64},
            orient="row",
        )
        self._requests = requests.drop_nulls("user_id").join(periods, on="config_version")
        self._responses = responses
        self._sales = sales

    @cached_property
    def users(self) -> pl.DataFrame:
        """`user_id`, with the `arm`, `entry` period and `time` of the first request."""
        firsts = self._requests.sort("time", "period").unique("user_id", keep="first")
        return firsts.select("user_id", "arm", "time", entry="period")

    def responders(self, kind: str) -> pl.DataFrame:
        """`arm`, `entry`, `period` and `time` of each user's first response, if it counts."""
        requests = self._requests.select("request_id", "user_id", "period")
        firsts = (
            self._responses.filter(pl.col("type") == kind)
            .join(requests, on="request_id")
            .sort("time", "period")
            .unique("user_id", keep="first")
        )
        return self._of_unmoved(firsts).select("arm", "entry", "period", "time")

    @cached_property
    def sales(self) -> pl.DataFrame:
        """Those that count, each with its user's `arm`, `entry` period and `total` so far."""
        requests = self._requests.select("request_id", "user_id", "period")
        return (
            self._of_unmoved(self._sales.drop_nulls("value").join(requests, on="request_id"))
            .sort("period", "time")
            .with_columns(total=pl.col("value").cum_sum().over("user_id"))
        )

    def spending(self, treated: str, control: str, cap: float, look: int) -> Spending:
        """Two arms' revenue up to the time `look`, in a stratum for each entry period."""
        arms, entries = (treated, control), range(len(self.splits))
        sales = self.sales.filter(pl.col("arm").is_in(arms), pl.col("time") <= look)
        # Of the arm that kept more of its users, only as much counts as of the other.
        weights = []
        for arm, entry, period in sales["arm", "entry", "period"].unique().rows():
            kept = {a: self.share(a, entry, period) / self.share(a, entry, entry) for a in arms}
            weights.append((arm, entry, period, min(kept.values()) / kept[arm] if kept[arm] else 0))
        schema = {"arm": pl.String, "entry": pl.Int64, "period": pl.Int64, "weight": pl.Float64}
        total, spent = pl.col("total"), pl.col("spent")
        under_cap = total.clip(0, cap) - (total - pl.col("value")).clip(0, cap)
        moments = (
            sales.join(pl.DataFrame(weights, schema, orient="row"), on=["arm", "entry", "period"])
            .group_by("arm", "entry", "user_id")
            .agg(spent=(under_cap * pl.col("weight")).sum())
            .group_by("arm", "entry")
            .agg(sums=spent.sum(), squares=(spent**2).sum())
        )
        users, sums, squares = np.zeros((3, 2, len(entries)))
        arrived = self.users.filter(pl.col("arm").is_in(arms), pl.col("time") <= look)
        for arm, entry, count in arrived.group_by("arm", "entry").len().rows():
            users[arms.index(arm), entry] = count
        for arm, entry, first, second in moments.rows():
            sums[arms.index(arm), entry], squares[arms.index(arm), entry] = first, second
        odds = [self.share(treated, e, e) / self.share(control, e, e) for e in entries]
        return Spending(users, sums, squares, np.array(odds), np.array([cap]))

    def share(self, arm: str, entry: int, period: int) -> float:
        """Of all users, those who belong to the arm in both periods and all between."""
        if (entry, period) not in self._shares:
            self._shares[entry, period] = steady_shares(self._between(entry, period))
        return self._shares[entry, period].get(arm, 0.0)

    def log_split_evidence(self) -> float:
        """Against new users having been split as each period's weights say."""
        counts = {
            (arm, entry): n for arm, entry, n in self.users.group_by("arm", "entry").len().rows()
        }
        evidence = 0.0
        for period, split in enumerate(self.splits):
            shares = steady_shares([split])
            users = np.array([counts.get((arm, period), 0) for arm in shares], float)
            evidence += float(log_split_evidence(users, np.array(list(shares.values()))))
        return evidence

    def contrast(self, kind: str, treated: str, control: str, looks: Sequence[int]) -> "Contrast":
        """Two arms' responses of one kind, as they stood at each of the times `looks`."""
        responders, arms = self.responders(kind), (treated, control)
        strata = [
            stratum
            for stratum in sorted(responders["entry", "period"].unique().rows())
            if all(self.share(arm, *stratum) for arm in arms)
        ]
        responded, eligible = np.zeros((2, 2, len(looks), len(strata)))
        responses = responders.partition_by("arm", "entry", "period", as_dict=True)
        arrivals = self.users.partition_by("arm", "entry", as_dict=True)
        for column, (entry, period) in enumerate(strata):
            for side, arm in enumerate(arms):
                staying = self.share(arm, entry, period) / self.share(arm, entry, entry)
                responded[side, :, column] = _counts(responses.get((arm, entry, period)), looks)
                eligible[side, :, column] = _counts(arrivals.get((arm, entry)), looks) * staying
        odds = [self.share(treated, *stratum) / self.share(control, *stratum) for stratum in strata]
        return Contrast(
            Responders(responded[0], responded[1], np.array(odds)), eligible[0], eligible[1]
        )

    def _of_unmoved(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows whose user was still in their first `arm` in the row's `period`."""
        rows = rows.join(self.users.drop("time"), on="user_id")
        prompt = pl.col("entry") == pl.col("period")
        later = rows.filter(~prompt)
        stayed = [self._stayed(*row) for row in later["user_id", "arm", "entry", "period"].rows()]
        return pl.concat([rows.filter(prompt), later.filter(pl.Series(stayed, dtype=pl.Boolean))])

    def _between(self, entry: int, period: int) -> list[Split]:
        # Replicas switch within a second of each other, so the two may be in either order.
        return self.splits[min(entry, period) : max(entry, period) + 1]

    def _stayed(self, user_id: str, arm: str, entry: int, period: int) -> bool:
        point = user_point(self._experiment, user_id)
        return all(arm_at(split, point) == arm for split in self._between(entry, period))


@dataclass(frozen=True)
class Contrast:
    """Counts by look and stratum."""

    responders: Responders
    treated_users: Numbers
    control_users: Numbers

    def ratio(self, look: int) -> float | None:
        """Mantel and Haenszel's estimate. With one stratum it is the ratio of the two rates."""
        treated, control = self.treated_users[look], self.control_users[look]
        both = np.maximum(treated + control, 1e-12)
        below = float(self.responders.control[look] @ (treated / both))
        return float(self.responders.treated[look] @ (control / both)) / below if below else None


def _counts(rows: pl.DataFrame | None, looks: Sequence[int]) -> Numbers:
    times = np.empty(0) if rows is None else np.sort(rows["time"].to_numpy())
    return times.searchsorted(looks, side="right").astype(float)
