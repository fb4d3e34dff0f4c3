"""A generated year of visits and orders. Its patterns are planted: it proves no quality."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from lastword.core.workspace import Workspace
from lastword.data.dataset import Dataset, save_dataset
from lastword.ingest.sample_catalog import DAY_MS, DEPARTMENTS, START_MS, generate_catalog

# What each department sells that runs out, its price, and the day of the year when demand peaks.
_SUPPLIES_AND_PEAKS = {
    "Coffee": ("Coffee Beans", 14, 20),
    "Camping": ("Gas Canister", 7, 190),
    "Photography": ("Lens Wipes", 6, 250),
    "Cycling": ("Inner Tube", 8, 120),
    "Guitars": ("Guitar Strings", 9, 310),
    "Baking": ("Baking Paper", 4, 350),
}
_SUPPLY_STEP = 4
_DAYS = 366
_SEASON_DAYS = 30
_RUNS_OUT_DAYS = 25
_MINUTE_MS = 60_000


class _Event(NamedTuple):
    user_id: str | None
    row: int
    timestamp: int
    type: str
    order_id: str | None = None
    quantity: float | None = None


def generate_timed_shop(
    users: int = 400, items: int = 300, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Users' events, items and guests' events, through 2024."""
    random = np.random.default_rng(seed)
    departments = {
        name: replace(DEPARTMENTS[name], products=DEPARTMENTS[name].products | {supply: price})
        for name, (supply, price, _) in _SUPPLIES_AND_PEAKS.items()
    }
    catalog = generate_catalog(items, random, departments)
    shop = _Shop(catalog, random)
    shoppers = [f"user-{user + 1:04}" for user in range(users)] + [None] * (users // 2)
    rows = [event for user_id in shoppers for event in shop.events_of(user_id)]
    events = pl.DataFrame(rows, infer_schema_length=None)
    named = catalog[events["row"]]
    events = events.select(
        pl.exclude("row"), named["item_id"], value=(pl.col("quantity") * named["price"]).round(2)
    ).sort("timestamp", maintain_order=True)
    is_guest = pl.col("user_id").is_null()
    return events.filter(~is_guest), catalog.drop("step"), events.filter(is_guest)


def save_timed_shop(
    workspace: Workspace, name: str, users: int = 400, items: int = 300, seed: int = 0
) -> Dataset:
    events, catalog, guests = generate_timed_shop(users, items, seed)
    notes = {"currency": "USD"}
    return save_dataset(
        workspace, name, events, catalog, notes=notes, guests=guests, protocol="temporal"
    )


class _Shop:
    """Shoppers compare a few products of one kind, and order one with its accessory or supplies.

    They keep to two departments and to what is in season, and buy supplies again as they run out.
    """

    def __init__(self, catalog: pl.DataFrame, random: np.random.Generator) -> None:
        self._random = random
        self._peak = np.array([_SUPPLIES_AND_PEAKS[name][2] for name in catalog["category"]])
        self._category = catalog["category"].rank("dense").to_numpy()
        self._brand = catalog["brand"].rank("dense").to_numpy()
        self._step = catalog["step"].to_numpy()
        self._appeal = random.lognormal(0, 0.9, len(catalog))
        self._orders = 1000

    def events_of(self, user_id: str | None) -> Iterator[_Event]:
        random = self._random
        liked = random.choice(len(self._appeal), 2)
        taste = self._appeal * np.where(np.isin(self._category, self._category[liked]), 8, 1)
        taste *= np.where(np.isin(self._brand, self._brand[liked]), 4, 1)
        visits = 1 if user_id is None else min(1 + random.geometric(0.25), 20)
        supplies: dict[int, float] = {}
        for day in np.sort(random.uniform(0, _DAYS - 1, visits)).tolist():
            time = START_MS + round(day * DAY_MS)
            away = np.abs((self._peak - day + _DAYS / 2) % _DAYS - _DAYS / 2)
            chosen = self._draw(taste * (1 + 12 * np.exp(-((away / _SEASON_DAYS) ** 2))))
            others = [self._beside(chosen, self._step[chosen]) for _ in range(random.integers(3))]
            for row in dict.fromkeys([*others, chosen]):
                time += int(random.integers(_MINUTE_MS, 4 * _MINUTE_MS))
                yield _Event(user_id, row, time, "view")
            lines = [row for row, last in supplies.items() if day - last > _RUNS_OUT_DAYS]
            lines = [row for row in lines if random.random() < 0.7][:2]
            if random.random() < 0.6:
                steps = [
                    step for step in (self._step[chosen] + 1, _SUPPLY_STEP) if random.random() < 0.5
                ]
                lines += [chosen, *(self._beside(chosen, step) for step in steps)]
            yield from self._order(user_id, list(dict.fromkeys(lines)), time + _MINUTE_MS)
            supplies |= {row: day for row in lines if self._step[row] == _SUPPLY_STEP}

    def _order(self, user_id: str | None, lines: list[int], time: int) -> Iterator[_Event]:
        self._orders += bool(lines)
        for row in lines:
            quantity = self._random.integers(1, 5) if self._step[row] == _SUPPLY_STEP else 1
            line = _Event(user_id, row, time, "purchase", f"order-{self._orders}", float(quantity))
            yield line
            if self._random.random() < 0.03 and time < START_MS + (_DAYS - 6) * DAY_MS:
                yield line._replace(type="return", timestamp=time + 5 * DAY_MS)

    def _beside(self, row: int, step: int) -> int:
        """A product of that step in the row's department: another brand's, or one to go with it."""
        weights = self._appeal * (self._category == self._category[row]) * (self._step == step)
        if step != self._step[row]:
            weights *= np.where(self._brand == self._brand[row], 15, 1)
        return self._draw(weights) if weights.any() else row

    def _draw(self, weights: np.ndarray) -> int:
        return int(self._random.choice(len(weights), p=weights / weights.sum()))
