"""A generated shop for leave-one-out, with planted patterns."""

import numpy as np
import polars as pl

from lastword.core.arrays import Rows
from lastword.ingest.sample_catalog import DAY_MS, START_MS, generate_catalog


def generate_shop(
    users: int = 1500, items: int = 600, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Events and items, as `save_dataset` takes them. No user has an item twice."""
    random = np.random.default_rng(seed)
    catalog = generate_catalog(items, random)
    shop = _Shop(catalog, random)
    visits = [shop.visits() for _ in range(users)]
    lengths = [len(rows) for rows in visits]
    events = pl.DataFrame(
        {
            "user_id": np.repeat([f"user-{user + 1:04}" for user in range(users)], lengths),
            "item_id": catalog["item_id"].gather(np.concatenate(visits)),
            "timestamp": np.concatenate([_times(length, random) for length in lengths]),
            "rating": random.choice([2.0, 3.0, 4.0, 5.0], sum(lengths), p=[0.05, 0.1, 0.3, 0.55]),
        }
    )
    return events, catalog.drop("step")


class _Shop:
    """Shoppers keep to two departments, and follow a product with its brand's accessory."""

    def __init__(self, catalog: pl.DataFrame, random: np.random.Generator) -> None:
        self._random = random
        self._category = catalog["category"].rank("dense").to_numpy()
        self._brand = catalog["brand"].rank("dense").to_numpy()
        self._step = catalog["step"].to_numpy()
        self._appeal = random.lognormal(0, 0.9, len(catalog))

    def visits(self) -> Rows:
        liked = self._random.choice(len(self._appeal), 2)
        taste = self._appeal * np.where(np.isin(self._category, self._category[liked]), 30, 1)
        taste *= np.where(np.isin(self._brand, self._brand[liked]), 4, 1)
        taste *= np.where(self._step == 0, 3, 1)
        rows: list[int] = []
        for _ in range(min(4 + self._random.geometric(0.18), 40, len(taste))):
            weights = taste
            if rows and self._random.random() < 0.8:
                weights = self._accessories(rows[-1]) * (taste > 0)
            weights = weights if weights.any() else taste
            rows.append(self._random.choice(len(weights), p=weights / weights.sum()))
            taste[rows[-1]] = 0
        return np.array(rows, np.int64)

    def _accessories(self, row: int) -> np.ndarray:
        follows = (self._category == self._category[row]) & (self._step == self._step[row] + 1)
        return self._appeal * follows * np.where(self._brand == self._brand[row], 15, 1)


def _times(count: int, random: np.random.Generator) -> np.ndarray:
    gaps = 60_000 + random.exponential(6 * DAY_MS, count).astype(np.int64)
    return START_MS + random.integers(240 * DAY_MS) + np.cumsum(gaps)
