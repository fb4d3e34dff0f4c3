"""The work of `lastword simulate`: visitors ask a live server for a slate, and may click."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from pydantic import BaseModel

from lastword.api.client import Client
from lastword.core.errors import InputError
from lastword.data.dataset import Dataset
from lastword.data.history import MAX_HISTORY
from lastword.data.made_up import PREFIX
from lastword.experiments.simulation.visitors import PURCHASE_CHANCE, held_out_visitors
from lastword.workflows.progress import users_bar

log = logging.getLogger(__name__)

_QUEUED_VISITS = 1000
_INTERLEAVED = "(interleaved)"


class Counts(BaseModel):
    users: int = 0
    clicks: int = 0
    purchases: int = 0
    degraded: int = 0


class Outcome(BaseModel):
    experiment: str | None
    arms: dict[str, Counts]


class Simulation:
    """Each visit is a new made-up user, with a held-out user's history and target."""

    def __init__(
        self, client: Client, dataset: Dataset, users: int, seed: int, lifts: Mapping[str, float]
    ) -> None:
        self._client = client
        self._dataset = dataset.name
        self._visitors = held_out_visitors(dataset, users)
        self._users = users
        self._seed = seed
        self._lifts = lifts

    def run(self, connections: int) -> Outcome:
        experiment = self._check_server()
        log.info("Sending %s users to %s.", f"{self._users:,}", self._client.url)
        arms: dict[str, Counter[str]] = defaultdict(Counter)
        with users_bar("Visits", self._users) as advance, ThreadPoolExecutor(connections) as pool:
            for start in range(0, self._users, _QUEUED_VISITS):
                numbers = range(self._users)[start : start + _QUEUED_VISITS]
                for arm, counts in pool.map(self._visit, numbers):
                    arms[arm].update(dict(counts))
                    advance(1)
        return Outcome(
            experiment=experiment, arms={arm: Counts(**arms[arm]) for arm in sorted(arms)}
        )

    def _check_server(self) -> str | None:
        """Names the experiment. Nothing is logged before the dataset and the arms are right."""
        history = self._visitors[0].history[-MAX_HISTORY:]
        probe = self._client.recommend(history=history, dry_run=True)
        if probe.unknown_ids == len(history):
            raise InputError(
                f"{self._client.url} doesn't know the items of {self._dataset!r}. Give --data the "
                "dataset that it serves."
            )
        if self._lifts:
            arms = [arm.name or arm.variant for arm in self._client.config().arms]
            if strangers := sorted(self._lifts.keys() - arms):
                raise InputError(
                    f"--lift names {strangers[0]!r}, which is not an arm. Use one of: "
                    f"{', '.join(arms)}."
                )
        return probe.experiment

    def _visit(self, number: int) -> tuple[str, Counts]:
        user_id = f"{PREFIX}sim-{self._seed}-{number}"
        visitor = self._visitors[number % len(self._visitors)]
        luck = random.Random(user_id)
        slate = self._client.recommend(user_id, history=visitor.history[-MAX_HISTORY:])
        arm = slate.arm or _INTERLEAVED
        place = visitor.click(slate.item_ids, luck.random(), self._lifts.get(arm, 0.0))
        counts = Counts(users=1, degraded=int(slate.degraded is not None))
        if place is not None:
            counts.clicks, counts.purchases = 1, int(luck.random() < PURCHASE_CHANCE)
            click = {
                "user_id": user_id,
                "item_id": slate.item_ids[place],
                "request_id": slate.request_id,
            }
            purchase = click | {"type": "purchase", "value": visitor.price(click["item_id"])}
            self._client.send_events([click, *[purchase] * counts.purchases])
        return arm, counts
