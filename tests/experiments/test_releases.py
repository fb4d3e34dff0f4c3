"""A version that is clearly worse serves only where it is named."""

from types import SimpleNamespace

import numpy as np
import pytest

from lastword.artifacts.models import ModelStore
from lastword.artifacts.outcomes import Outcomes
from lastword.core.errors import InputError
from lastword.data.dataset import open_dataset
from lastword.experiments.changes import ConfigChange
from lastword.experiments.config import LiveConfig
from lastword.experiments.releases import (
    choose_release,
    compare_versions,
    incumbent_of,
    model_to_serve,
)
from lastword.offline_eval.ensure import ensure_records
from lastword.pipeline.recipes import load_recipe
from lastword.serving.first_config import choose_config
from lastword.serving.gateway.switching import _checked
from lastword.serving.state.configs import ConfigStore
from lastword.serving.state.connection import connect
from lastword.training.train import train


@pytest.mark.parametrize(
    ("users", "lost", "gained", "is_worse"),
    [(1000, 100, 20, True), (1000, 60, 50, False), (10, 2, 0, False), (100_000, 1000, 0, False)],
)
def test_clearly_worse_is_a_loss_that_is_both_sure_and_large(users, lost, gained, is_worse):
    old = (np.arange(users) < users // 2).astype(np.uint8)
    new = old.copy()
    new[:lost], new[users - gained :] = 0, 1
    outcomes = (Outcomes.of_ranks(ranks) for ranks in (new, old))
    paired = compare_versions(*(SimpleNamespace(outcomes=lambda o=o: o) for o in outcomes))
    assert (paired.old, paired.clearly_worse) == (0.5, is_worse)
    assert paired.new == pytest.approx(0.5 + (gained - lost) / users)


def test_a_model_left_near_chance_goes_live_only_when_it_is_named(shop, redis):
    store, dataset = ModelStore(shop, "shop"), open_dataset(shop, "shop")
    good = store.get("sasrec").model_version
    from_nothing = load_recipe("sasrec")
    from_nothing.retrievers[0].model_extra.update(spectral_steps=0)
    train(shop, dataset, [from_nothing], seed=1, minutes=1e-9)
    bad = store.get("sasrec").model_version
    assert bad != good
    assert "cut short" in choose_release(store, "sasrec").held_back
    assert model_to_serve(store, "sasrec").model_version == good
    assert model_to_serve(store, "sasrec", bad).model_version == bad

    configs = ConfigStore(connect(redis.url), "shop")

    def served(**arm):
        flagged = LiveConfig(arms=[{"variant": "sasrec"} | arm])
        return choose_config(
            configs, store, flagged, None, lambda models: ensure_records(shop, dataset, models, 4)
        )

    live = served()
    assert live.version_of("sasrec") == good
    assert "NDCG@10" in choose_release(store, "sasrec", good).held_back

    def applied(**arm):
        spec = SimpleNamespace(workspace=shop, name="shop")
        return _checked(spec, ConfigChange(arms=[{"variant": "sasrec"} | arm]), live)

    with pytest.raises(InputError, match=f"{bad}, is clearly worse than {good}"):
        applied()
    assert applied(model_version=bad).version_of("sasrec") == bad
    assert served(model_version=bad).version_of("sasrec") == bad
    assert served().version_of("sasrec") == bad  # now it replaces nothing


def test_a_models_own_twins_are_no_earlier_releases(timed_shop):
    store = ModelStore(timed_shop, "shop")
    assert len(store.versions("fusion")) == 3
    assert incumbent_of(store, "fusion") is None
