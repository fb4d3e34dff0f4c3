"""The work of `lastword bench quality`: each row is found, or else trained and replayed."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from lastword.artifacts.models import Model, ModelStore
from lastword.artifacts.records import Record, RecordStore, sound_records
from lastword.core.errors import ArtifactError, InputError, LastwordError
from lastword.core.storage import digest
from lastword.offline_eval.benchmark import published
from lastword.offline_eval.benchmark.rows import GROUPS, VARIANTS, Row
from lastword.offline_eval.benchmark.tables import benchmark_section, spreadsheet
from lastword.offline_eval.outputs import output_file
from lastword.offline_eval.replay import Replayer
from lastword.offline_eval.report.markdown import markdown
from lastword.offline_eval.report.page import page
from lastword.offline_eval.report.protocols import protocol_sections
from lastword.offline_eval.report.sections import Chapter
from lastword.offline_eval.results import save_result
from lastword.pipeline.recipes import built_in_names, load_recipe, load_recipes
from lastword.pipeline.recipes.recipe import Profile, Recipe
from lastword.training.plan import plan_for
from lastword.training.train import train
from lastword.workflows.progress import users_bar

log = logging.getLogger(__name__)

_NEED_TIMES = ("trending", "own-most")


@dataclass
class QualityJob:
    replayer: Replayer
    records: Path
    """The folder whose records are merged, and which takes each new one at once."""
    profile: Profile
    seed: int
    training_minutes: float | None
    replay_minutes: float
    measures: bool
    failed: bool = False

    def __post_init__(self) -> None:
        self._workspace, self._dataset = self.replayer.workspace, self.replayer.dataset
        self._conditions = self.replayer.conditions
        self._models = ModelStore.under(self._workspace, self._dataset, self._conditions.protocol)
        self._kept = RecordStore(self._workspace, self._dataset.name)

    def rows(self, arguments: Sequence[str]) -> list[Row]:
        """With no variant named: the study's, and any other built-in one that has a record."""
        recipes = load_recipes(arguments or VARIANTS, self.profile)
        rows = [self._row(recipe, self.measures) for recipe in recipes]
        others = [] if arguments else [name for name in built_in_names() if name not in VARIANTS]
        others = [name for name in others if name not in _NEED_TIMES]
        more = [self._row(load_recipe(name, self.profile), measures=False) for name in others]
        rows += [row for row in more if row.record]
        return sorted(rows, key=lambda row: GROUPS.index(row.group))

    def write(self, rows: Sequence[Row], folder: Path) -> Chapter:
        conditions, shown = self._conditions, {row.recipe.name for row in rows}
        sections = [benchmark_section(rows, conditions)]
        alike = [
            r for r in self._saved() if r.variant in shown and r.conditions.seen == conditions.seen
        ]
        chapter = Chapter(self._dataset.name, sections + protocol_sections(alike))
        stem = f"quality.{conditions.seen}"
        stem += "" if conditions.usual_protocol else f".{conditions.protocol}"
        texts = {
            "md": markdown("Benchmark", [], [chapter]),
            "html": page("Benchmark", [], [chapter]),
            "csv": spreadsheet(rows, conditions),
        }
        for suffix, text in texts.items():
            with output_file(folder / f"{stem}.{suffix}") as file:
                file.write(text)
        log.info("Wrote %s.md, .html and .csv.", folder / stem)
        return chapter

    def _row(self, recipe: Recipe, measures: bool) -> Row:
        figures = {}
        if published.as_in_the_papers(self._conditions):
            category = published.category_of(self._dataset.manifest)
            figures = published.figures_of(category).get(recipe.name, {})
        try:
            recipe_hash = digest(
                plan_for(recipe, self._dataset, self._conditions.protocol).full_recipe()
            )
        except InputError as refusal:
            return Row(recipe, None, str(refusal), figures)
        model = self._trained(recipe.name, recipe_hash)
        record = self._found(recipe.name, recipe_hash, model)
        if measures and not (record and self._suffices(record)):
            try:
                record = self._measured(recipe, model)
            except LastwordError as error:
                log.warning("%s is left out: %s", recipe.name, error)
                self.failed = True
                return Row(recipe, record, str(error), figures)
        if record and self.measures:
            save_result(self.records, record)
        return Row(recipe, record, "" if record else "It has no record yet.", figures)

    def _trained(self, variant: str, recipe_hash: str) -> Model | None:
        with suppress(InputError, ArtifactError):
            model = self._models.for_replay(self._models.get(variant))
            made = model.recipe_hash, model.seed, model.dataset_fingerprint
            if made == (recipe_hash, self.seed, self._dataset.fingerprint):
                return model
        return None

    def _found(self, variant: str, recipe_hash: str, model: Model | None) -> Record | None:
        wanted = variant, recipe_hash, self.seed, self._dataset.fingerprint, self._conditions
        origin = attrgetter("variant", "recipe_hash", "seed", "trained_on", "conditions")
        records = [*self._saved(), *(self._kept.of(model) if model else [])]
        fitting = [record for record in records if origin(record) == wanted]
        return max(fitting, key=lambda record: (record.users, record.created), default=None)

    def _saved(self) -> list[Record]:
        return sound_records(sorted(self.records.glob("*.record.json")))

    def _suffices(self, record: Record) -> bool:
        """A sample will do if it took most of the time that a new replay would get."""
        slow = record.replay_seconds > 60 * self.replay_minutes / 2
        return slow or record.users >= len(self.replayer.cases)

    def _measured(self, recipe: Recipe, model: Model | None) -> Record:
        if model is None:
            [model] = train(
                self._workspace,
                self._dataset,
                [recipe],
                seed=self.seed,
                minutes=self.training_minutes,
                protocol="temporal" if self._conditions.protocol == "temporal" else "leave-one-out",
            )
        log.info("Replaying %s.", recipe.name)
        with users_bar(recipe.name, len(self.replayer.cases)) as advance:
            record, _ = self.replayer.run(model, advance, 60 * self.replay_minutes)
        self.replayer.unload()
        if self._conditions.usual_protocol:
            self._kept.save(record)
        return record
