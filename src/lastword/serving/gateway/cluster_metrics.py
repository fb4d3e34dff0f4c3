"""Sums the metrics of gateways on several nodes, which share no files, through Redis."""

import threading
import uuid
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import redis
from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from pydantic_core import from_json, to_json

from lastword.serving.background import repeat
from lastword.serving.state.connection import key

_SHARE_SECONDS = 1.0


def forget_metrics(client: Any, dataset: str) -> None:
    client.delete(key(dataset, "metrics"))


class ClusterMetrics(Collector):
    """A replaced gateway's last figures stay, so that no counter falls."""

    def __init__(self, own: Collector, client: Any, dataset: str) -> None:
        self._own, self._client = own, client
        self._key, self._name = key(dataset, "metrics"), uuid.uuid4().hex
        self._gateways: dict[str, str | bytes] = {}
        self._sharing = threading.Lock()
        repeat(self._share, _SHARE_SECONDS, "Sharing a gateway's metrics")

    def collect(self) -> Iterator[Metric]:
        try:
            # Its own come back from Redis too, so that the next gateway asked reports no less.
            self._share()
            self._gateways |= self._client.hgetall(self._key)
        except redis.RedisError:
            self._gateways[self._name] = self._figures()
        sums: dict[tuple[str, ...], dict[Any, float]] = defaultdict(lambda: defaultdict(float))
        for figures in list(self._gateways.values()):
            for *family, samples in from_json(figures):
                for name, labels, value in samples:
                    sums[tuple(family)][name, tuple(sorted(labels.items()))] += value
        for heading, totals in sums.items():
            metric = Metric(*heading)
            for (name, labels), total in totals.items():
                metric.add_sample(name, dict(labels), total)
            yield metric

    def _share(self) -> None:
        with self._sharing:
            self._client.hset(self._key, self._name, self._figures())

    def _figures(self) -> bytes:
        return to_json(
            [
                (each.name, each.documentation, each.type, [sample[:3] for sample in each.samples])
                for each in self._own.collect()
            ]
        )
