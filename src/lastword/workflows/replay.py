"""The work of `lastword replay`: joins the models, the client, progress and the output files."""

import logging
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from lastword.api.client import Client
from lastword.artifacts.bucket import Bucket, require_cluster_extra
from lastword.artifacts.models import Model, ModelStore
from lastword.artifacts.records import Record, RecordStore
from lastword.core.arrays import Rows
from lastword.core.errors import InputError
from lastword.core.ndcg import CUTOFF
from lastword.core.workspace import Workspace
from lastword.data.dataset import open_dataset
from lastword.data.splits import Protocol, SplitName
from lastword.data.timeline import Ask
from lastword.data.values import Seen
from lastword.offline_eval.comparisons import Result, labels
from lastword.offline_eval.outputs import output_file, prediction_lines
from lastword.offline_eval.replay import Advance, Replayer, Spread
from lastword.offline_eval.report.page import page
from lastword.offline_eval.report.sections import Chapter, Section, section_of
from lastword.offline_eval.results import save_result
from lastword.offline_eval.served import replay_served
from lastword.offline_eval.walk.rivals import rivals_of
from lastword.offline_eval.walk.walker import Walker
from lastword.pipeline.recipes import variant_name
from lastword.workflows.progress import users_bar
from lastword.workflows.throwaway import THROWAWAY, walk_served

log = logging.getLogger(__name__)

_STRANGER = re.compile(r"([\w.-]+):([\w.@-]+)(?<!\.yaml)(?<!\.yml)")
_DEADLINE_MS = 300_000


class Cluster(NamedTuple):
    address: str
    workers: int | None
    artifacts: str | None


class ReplayJob:
    def __init__(
        self,
        workspace: Workspace,
        dataset_name: str,
        arguments: Sequence[str],
        split: SplitName,
        seen: Seen | Literal["auto"],
        sample: int | None,
        skip_misses: bool,
        protocol: Protocol,
        ask: Ask | None = None,
    ) -> None:
        dataset = open_dataset(workspace, dataset_name)
        self._models = ModelStore.under(workspace, dataset, protocol)
        arguments = arguments or [self._models.default_variant()]
        named = [_STRANGER.fullmatch(argument) for argument in arguments]
        own = [argument for argument, match in zip(arguments, named, strict=True) if not match]
        self._wanted = list(dict.fromkeys(map(variant_and_version, own)))
        self._strangers = [_stranger(workspace, m[1], m[2], dataset_name) for m in named if m]
        self._replayer: Replayer | Walker
        if protocol == "temporal":
            self._replayer = Walker(workspace, dataset, split, seen, sample, ask)
        else:
            mode = "drop" if seen == "auto" else seen
            self._replayer = Replayer(
                workspace, dataset, split, mode, sample, skip_misses, protocol
            )
        self.results: list[Result] = []
        self._records = RecordStore(workspace, dataset_name)

    def run(
        self,
        url: str | None,
        connections: int,
        *,
        predictions: Path | None,
        report: Path | None,
        save: Path | None,
        cluster: Cluster | None = None,
    ) -> Section:
        with ExitStack() as stack:
            # Opened first, so that a bad path costs no replay.
            lines = stack.enter_context(output_file(predictions)) if predictions else None
            html = stack.enter_context(output_file(report)) if report else None
            results, slates = self.results, []
            if url is None:
                models = [self._replayable(*wanted) for wanted in self._wanted] + self._strangers
                if isinstance(self._replayer, Walker):
                    models = [*rivals_of(self._replayer, self._models, models), *models]
                outcomes = self._direct(models, self._join(stack, cluster) if cluster else None)
            elif isinstance(self._replayer, Walker):
                outcomes = self._walked_live(self._replayer, url)
            else:
                outcomes = self._served(url, connections)
            for result, rows in outcomes:
                if save and not save_result(save, result):
                    log.info("%s keeps its result of %s on more users.", save, result.variant)
                results.append(result)
                slates.append(rows)
            section = section_of(results)
            if lines:
                for label, rows in zip(labels(results), slates, strict=True):
                    lines.writelines(prediction_lines(self._replayer, label, rows))
            if html:
                chapter = Chapter(self._replayer.dataset.name, [section])
                html.write(page("Replay report", [], [chapter]))
        for warning in section.warnings:
            log.warning("%s", warning)
        if report:
            log.info("Wrote the report to %s.", report)
        return section

    def _join(self, stack: ExitStack, cluster: Cluster) -> Spread:
        assert isinstance(self._replayer, Replayer)
        join_cluster(stack, cluster.address, cluster.artifacts)
        from lastword.offline_eval.on_ray_data import RayData  # imports Ray

        return RayData(self._replayer, cluster.workers, cluster.artifacts)

    def _direct(self, models: list[Model], spread: Spread | None) -> Iterator[tuple[Result, Rows]]:
        run: Callable[[Model, Advance], tuple[Record, Rows]] = self._replayer.run
        if spread and isinstance(self._replayer, Replayer):
            run = partial(self._replayer.run, spread=spread)
        for model in {(model.variant, model.model_version): model for model in models}.values():
            with self._progress(model.variant) as advance:
                record, slates = run(model, advance)
            # Only a record of the dataset's own protocol lets a model take traffic.
            usual = record.conditions.protocol == self._replayer.dataset.manifest.protocol
            usual = usual and not record.trained_in
            if usual and not self._records.save(record):
                log.info("The workspace keeps its record of %s on more users.", model.variant)
            yield record, slates

    def _replayable(self, variant: str, version: str | None) -> Model:
        model = self._models.get(variant, version)
        if model.split_twin and isinstance(self._replayer, Replayer):
            log.info(
                "%s@%s was trained on all events, so %s, the same recipe trained on the split, "
                "is replayed in its place.",
                variant,
                model.model_version,
                model.split_twin,
            )
        return self._models.for_replay(model, self._replayer.conditions.split)

    def _walked_live(self, walker: Walker, url: str) -> Iterator[tuple[Result, Rows]]:
        if url != THROWAWAY or self._strangers:
            raise InputError(
                "A walk sends the held-out events to a server that must not know them yet, with "
                f"its own dataset's variants. Write --url {THROWAWAY}, which starts such a server."
            )
        models = [self._replayable(*wanted) for wanted in self._wanted]
        yield from walk_served(walker, models, self._progress)

    def _served(self, url: str, connections: int) -> Iterator[tuple[Result, Rows]]:
        if self._strangers:
            raise InputError("A server has only its own dataset's variants. Leave out --url.")
        assert isinstance(self._replayer, Replayer)
        with Client(url) as client:
            seen = self._replayer.conditions.seen
            recommend = partial(
                client.recommend, k=CUTOFF, seen=seen, deadline_ms=_DEADLINE_MS, dry_run=True
            )
            for variant, version in self._wanted:
                ask = partial(recommend, variant=variant, model_version=version)
                with self._progress(variant) as advance:
                    outcome = replay_served(
                        self._replayer, self._models, variant, ask, connections, advance
                    )
                yield outcome

    def _progress(self, variant: str) -> AbstractContextManager[Advance]:
        replayer = self._replayer
        count = len(replayer.asks if isinstance(replayer, Walker) else replayer.cases)
        log.info(
            "Replaying %s on %s %s.", variant, f"{count:,}", replayer.conditions.ask or "users"
        )
        return users_bar(variant, count)


def join_cluster(stack: ExitStack, address: str, artifacts: str | None = None) -> None:
    from lastword.serving.host.ray_cluster import ray_cluster

    require_cluster_extra("--ray")
    if artifacts:
        Bucket(artifacts)  # refuses a bad URL before any work
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lw-")))
    stack.enter_context(ray_cluster(address, scratch))


def _stranger(workspace: Workspace, home: str, argument: str, dataset: str) -> Model:
    """A model of another dataset, under a name that says so."""
    if home == dataset:
        raise InputError(f"{home}: names the replayed dataset itself. Write just {argument}.")
    model = ModelStore(workspace, home).get(*variant_and_version(argument))
    return model.model_copy(update={"variant": f"{model.variant}-from-{home}"})


def replayed_models(store: ModelStore, arguments: Sequence[str]) -> list[Model]:
    """The named ones or else the default, each as its twin if it has seen the held-out events."""
    wanted = dict.fromkeys(map(variant_and_version, arguments or [store.default_variant()]))
    return [store.for_replay(store.get(*key)) for key in wanted]


def variant_and_version(argument: str) -> tuple[str, str | None]:
    name, marked, version = argument.rpartition("@")
    if marked and version.isalnum():  # a recipe file's path may hold an @ too
        return variant_name(name), version
    return variant_name(argument), None
