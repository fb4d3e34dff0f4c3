"""Spreads work over the Ray cluster that this process has joined."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray
import ray.data

from lastword.core.errors import InputError, LastwordError

Result = TypeVar("Result")


class RayWorkers:
    def __init__(self, job: str, most: int | None, failure: str) -> None:
        """`failure` is what a worker's error is reported as, with `{}` for its cause."""
        cpus = int(ray.cluster_resources().get("CPU", 0))
        if not cpus:
            raise InputError(
                f"Each {job} worker reserves a CPU, and this Ray cluster has none. "
                "Add a node that has, or leave --ray out."
            )
        self.most, self._failure = most or cpus, failure
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_options.preserve_order = True
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)

    def map(self, work: Callable[[Any], Result], batches: Sequence[Any]) -> Iterator[Result]:
        """In the batches' order. Each worker keeps its copy of `work`, and what that loads."""
        workers = min(self.most, len(batches))
        free = max(int(ray.available_resources().get("CPU", 0)), 1)
        rows = [{"batch": pickle.dumps(batch)} for batch in batches]
        done = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            _Worker,
            fn_constructor_args=[work],
            compute=ray.data.ActorPoolStrategy(
                min_size=1, initial_size=min(workers, free), max_size=workers
            ),
            num_cpus=1,
        )
        try:
            for block in done.iter_batches(batch_size=None, batch_format="pyarrow"):
                yield from map(pickle.loads, block["result"].to_pylist())
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise LastwordError(self._failure.format(cause)) from error


class _Worker:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        return {"result": pickle.dumps(self._work(pickle.loads(row["batch"])))}
