"""Prometheus metrics. Gateways count in shared files, so any one of them reports for all."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from lastword.serving.gateway.cluster_metrics import ClusterMetrics
from lastword.serving.settings import ServerSpec
from lastword.serving.state.connection import connect

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_SIZES = (1, 2, 4, 8, 16, 32)
_FILE_BYTES = 2**18


class Metrics:
    def __init__(self, folder: Path, spec: ServerSpec | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        _allocate_files(folder)
        # The library picks its storage as it is imported, which Ray has already done.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        values.ValueClass = values.get_value_class()
        self._registry = CollectorRegistry()
        counted: Collector = MultiProcessCollector(None, str(folder))
        if spec and spec.options.spread:
            counted = ClusterMetrics(counted, connect(spec.redis_url, timeout=2), spec.name)
        self._registry.register(counted)
        self.replicas: dict[str, int] = {}
        """Of each stage that scales. Every gateway knows them, so they need no file."""
        self.gauges: list[tuple[str, str, float]] = []
        """Further ones, read for each scrape: name, meaning and value."""
        self._registry.register(self)

        self.of = cache(lambda metric, *labels: metric.labels(*labels))
        """For every request's metrics, as `labels` costs more than the counting."""
        self.http = _counter("http_requests", "HTTP requests.", "route", "status")
        self.requests = _counter("requests", "Slates made.", "variant", "kind", "decided_by")
        self.fallbacks = _counter("fallbacks", "Degraded slates.", "variant", "reason")
        self.repairs = _counter(
            "grounding_repairs", "Items that grounding dropped or filled in.", "variant", "repair"
        )
        self.named = _counter("lm_items", "Items that an LM named.", "variant", "kind")
        self.tokens = _counter("lm_tokens", "LM tokens read and written.", "variant")
        self.unknown_ids = _counter("unknown_ids", "History ids not in the catalog.", "variant")
        self.chat_turns = _counter("chat_turns", "Chat messages answered.", "variant", "tool")
        self.events = _counter("events", "Events received.", "outcome")
        self.shadows_shed = _counter("shadows_shed", "Shadow runs skipped under load.", "variant")
        self.impressions_lost = _counter("impressions_lost", "Slates that could not be logged.")
        self.stage_seconds = _histogram("stage_seconds", "Time in a stage, with waits.", _SECONDS)
        self.batch_size = _histogram("batch_size", "Queries in one call to a stage.", _SIZES)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily("lastword_replicas", "Running replicas.", labels=["stage"])
        for stage, count in self.replicas.copy().items():
            gauge.add_metric([stage], count)
        yield gauge
        yield from (GaugeMetricFamily(*further) for further in self.gauges)

    def text(self) -> bytes:
        return generate_latest(self._registry)


def _allocate_files(folder: Path) -> None:
    """The library maps sparse files, and a write into a hole on a full disk kills the process."""
    for kind in ("counter", "histogram"):
        with suppress(FileExistsError), (folder / f"{kind}_{os.getpid()}.db").open("xb") as file:
            file.write(bytes(_FILE_BYTES))


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(name, meaning, labels, namespace="lastword", registry=None)


def _histogram(name: str, meaning: str, buckets: Any) -> Histogram:
    labels = ["variant", "stage"]
    return Histogram(name, meaning, labels, namespace="lastword", registry=None, buckets=buckets)
