"""What a user's past says of each item in it, and of the user."""

from dataclasses import dataclass

import numpy as np

from lastword.core.arrays import Floats, Rows, looked_up
from lastword.data.counts import DAY_MS, HOUR_MS, Counts
from lastword.data.history import CART, NO_TIME, PURCHASE, RATING, VIEW, History

_HALF_LIFE_DAYS = np.array([1, 14, 90, 365])
_VISIT_DECAYS = np.array([0.6, 0.9])
ITEM_FEATURES = (
    "own_visits",
    *(f"own_{days}d" for days in _HALF_LIFE_DAYS),
    *("own_last_visits", "own_many_visits", "own_share", "own_share_since_first"),
    *("own_days_since", "own_visits_since", "own_days_since_first", "own_overdue"),
    *("own_views", "own_carts", "own_purchases", "own_others", "own_rating"),
    *("own_spend", "own_last_quantity"),
)
USER_FEATURES = (
    *("user_visits", "user_items", "user_idle", "user_overdue", "user_repeat_share"),
    *("user_visit_size", "user_last_visit_size", "user_30d_visits"),
)


@dataclass(frozen=True, slots=True)
class Past:
    rows: Rows
    """The history's distinct items, sorted."""
    items: Floats
    """Their ITEM_FEATURES. Each is 0 for an item that the user has not taken."""
    user: Floats

    def features(self, rows: Rows) -> Floats:
        users = np.tile(self.user, (len(rows), 1))
        return np.hstack([looked_up(self.rows, self.items, rows), users])


def ages_in_days(history: History, counts: Counts, now: int) -> np.ndarray:
    """By the shop's clock. An event with no time has just happened."""
    times = np.where(history.times == NO_TIME, now, history.times)
    return np.maximum(counts.moment(now) - counts.clock.of(times), 0) / DAY_MS


def past_of(history: History, ages: np.ndarray) -> Past:
    """An item counts once a visit, but for the counts by type."""
    if not len(history):
        items = np.empty((0, len(ITEM_FEATURES)), np.float32)
        return Past(history.rows, items, np.zeros(len(USER_FEATURES), np.float32))
    rows, slots = np.unique(history.rows, return_inverse=True)
    visits, visit_count = history.visits, int(history.visits[-1]) + 1
    once = np.unique(slots * visit_count + visits, return_index=True)[1]  # by item, then visit
    owners, age, back = slots[once], ages[once], visit_count - 1 - visits[once]
    times = np.bincount(owners)
    last = np.cumsum(times) - 1
    first = last - times + 1

    def sums(weights: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weights, first)

    def typed(chosen: np.ndarray) -> np.ndarray:
        return np.log1p(np.bincount(slots, chosen, len(rows)))

    kinds, values = history.types, np.nan_to_num(history.values)
    visit_ages = ages[visits.searchsorted(np.arange(visit_count))]
    usual_gap = (visit_ages[0] - visit_ages[-1] + 7) / visit_count
    gaps = (age[first] - age[last] + 2 * usual_gap) / times
    bought, rated = kinds == PURCHASE, kinds == RATING
    ratings = np.zeros(len(rows))
    ratings[slots[rated]] = values[rated]
    spend = np.bincount(slots, values * bought, len(rows)).clip(min=0)
    quantities = np.nan_to_num(history.quantities[once]).clip(min=0)
    decays = _VISIT_DECAYS ** back[:, None]
    columns = [
        np.log1p(times),
        np.log1p(4 * sums(0.5 ** (age[:, None] / _HALF_LIFE_DAYS))),
        sums(decays) * (1 - _VISIT_DECAYS) / (1 - _VISIT_DECAYS**visit_count),
        times / (visit_count + 1),
        (times - 0.5) / (back[first] + 1),
        np.log1p(24 * age[last]) + 1,
        np.log1p(back[last]) + 1,
        np.log1p(age[first]) + 1,
        np.log1p(age[last] / gaps),
        *(typed(kinds == kind) for kind in (VIEW, CART, PURCHASE)),
        typed((kinds != VIEW) & (kinds != CART) & ~bought),
        ratings,
        np.log1p(spend / max(spend.mean(), 1e-9)),
        (quantities[last] + 1) / (sums(quantities) / times + 1),
    ]
    later = max(len(once) - int((back == visit_count - 1).sum()), 0)
    user = [
        np.log(visit_count),
        np.log(len(rows)),
        np.log(ages[-1] * DAY_MS / HOUR_MS + 0.05),
        np.log1p(ages[-1] / usual_gap),
        (len(once) - len(rows) + 1) / (later + 5),
        np.log(len(once) / visit_count),
        np.log((back == 0).sum()),
        np.log1p((0.5 ** (visit_ages / 30)).sum()),
    ]
    return Past(rows, np.column_stack(columns).astype(np.float32), np.array(user, np.float32))
