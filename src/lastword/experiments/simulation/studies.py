"""Runs the three studies on held-out users and trained variants' real lists."""

import logging
from collections.abc import Sequence

import numpy as np

from lastword.artifacts.models import Model
from lastword.core.workspace import Workspace
from lastword.data.dataset import Dataset
from lastword.data.history import MAX_HISTORY
from lastword.data.request import Request, build_query
from lastword.data.values import Context
from lastword.experiments.simulation.races import K, Track, planted_lift, summary
from lastword.experiments.simulation.results import Designs, Studies
from lastword.experiments.simulation.same_arms import DESIGNS, false_alarms
from lastword.experiments.simulation.visitors import Visitor, held_out_visitors
from lastword.nn.threads import use_threads
from lastword.pipeline.loader import ModelLoader

log = logging.getLogger(__name__)

_VISITORS = 4000
_LIFTS = (0.2, 0.5)
_BATCH = 256


def run_studies(
    workspace: Workspace, dataset: Dataset, models: Sequence[Model], runs: int, seed: int
) -> Studies:
    """Each A/A design gets `runs`, and each longer race a tenth of that.

    The first model is compared with each of the others.
    """
    use_threads(1)
    visitors = held_out_visitors(dataset, _VISITORS)
    loader = ModelLoader(workspace, dataset.catalog)
    lists = [_lists(loader, model, visitors) for model in models]
    chances = [np.fromiter(map(Visitor.click_chance, visitors, own), float) for own in lists]
    random, races = np.random.default_rng(seed), max(runs // 10, 1)

    same_arms, planted, designs = [], [], []
    for design in DESIGNS:
        log.info("A/A: %s.", design)
        same_arms.append(false_alarms(design, chances[0], runs, random))
    for lift in _LIFTS:
        log.info("Planting a lift of %+.0f%%.", 100 * lift)
        # No chance can pass 1, so the lift that is planted may be less than the one asked for.
        truth = float(np.minimum(chances[0] * (1 + lift), 1).mean() / chances[0].mean()) - 1
        track = Track(visitors, [lists[0]] * 2, lift)
        finishes = [track.run(random, interleaved=False) for _ in range(races)]
        planted.append(planted_lift(finishes, truth))
    for model, own, own_chances in list(zip(models, lists, chances, strict=True))[1:]:
        log.info("Splitting and interleaving %s and %s.", models[0].variant, model.variant)
        names = [models[0].variant, model.variant]
        rates = [float(chances[0].mean()), float(own_chances.mean())]
        designs.append(_designs(Track(visitors, [lists[0], own]), names, rates, races, random))
    return Studies(
        dataset=dataset.name,
        dataset_fingerprint=dataset.fingerprint,
        model_versions={model.variant: model.model_version for model in models},
        seed=seed,
        held_out_users=len(visitors),
        click_rate=round(float(chances[0].mean()), 5),
        same_arms=same_arms,
        planted=planted,
        designs=designs,
    )


def _lists(loader: ModelLoader, model: Model, visitors: Sequence[Visitor]) -> list[list[str]]:
    log.info("Ranking for %s held-out users with %s.", f"{len(visitors):,}", model.variant)
    catalog, pipeline = loader.catalog, loader.pipeline(model)
    queries = [
        build_query(Request(history=visitor.history[-MAX_HISTORY:], k=K), catalog)
        for visitor in visitors
    ]
    return [
        catalog.ids_of(slate.rows)
        for start in range(0, len(queries), _BATCH)
        for slate in pipeline.recommend(Context(catalog), queries[start : start + _BATCH])
    ]


def _designs(
    track: Track, variants: list[str], rates: list[float], runs: int, random: np.random.Generator
) -> Designs:
    split, mixed = (
        summary([track.run(random, interleaved=mode) for _ in range(runs)], rates[1] > rates[0])
        for mode in (False, True)
    )
    ratio = None
    if split.median_users and mixed.median_users:
        ratio = round(split.median_users / mixed.median_users, 2)
    rounded = [round(rate, 5) for rate in rates]
    return Designs(
        variants=variants, click_rates=rounded, split=split, interleaved=mixed, users_ratio=ratio
    )
