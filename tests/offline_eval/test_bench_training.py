"""`lastword bench training`. LASTWORD_TEST_RECTOOLS names a Python that has RecTools."""

import json
import os
import sys
from datetime import UTC, datetime

import pytest
import yaml

from lastword.artifacts.models import ModelStore
from lastword.artifacts.records import Conditions
from lastword.core.errors import InputError
from lastword.data.dataset import open_dataset
from lastword.offline_eval.machine import this_machine
from lastword.offline_eval.replay import Replayer
from lastword.training.plan import plan_for
from lastword.workflows.benchmarks.learning_curve import CHECKS, trace_sasrec
from lastword.workflows.benchmarks.peer.curves import Curve, PeerCurve, Point, TrainingComparison
from lastword.workflows.benchmarks.peer.rectools import rectools_in
from tests.small_shop import SMALL_NETWORK, small_recipe

SMALL = SMALL_NETWORK | {"min_steps": 120, "max_steps": 120}


def compared(ours, theirs):
    def points(pairs):
        return [Point(seconds=seconds, ndcg=ndcg) for seconds, ndcg in pairs]

    return TrainingComparison(
        dataset="shop",
        conditions=Conditions(dataset_fingerprint="0"),
        created=datetime.now(UTC),
        training_events=1,
        users=1,
        seed=0,
        threads=1,
        machine=this_machine(),
        lastword=Curve(settings={}, points=points(ours)),
        rectools=PeerCurve(settings={}, versions={}, cap_seconds=60, points=points(theirs)),
    ).model_dump()["equal_accuracy"]


def test_times_are_to_the_lower_of_the_two_bests():
    rising, overfitting = [(1, 0.1), (2, 0.25), (3, 0.3)], [(4, 0.1), (8, 0.2), (12, 0.15)]
    expected = {"ndcg": 0.2, "lastword_seconds": 2, "rectools_seconds": 8, "ratio": 4}
    assert compared(rising, overfitting) == expected
    assert compared(overfitting, rising)["ratio"] == 0.25
    assert compared(rising, [(5, 0.0)]) is None


def test_the_curve_ends_at_what_train_and_replay_give(shop):
    dataset = open_dataset(shop, "shop")
    replayer = Replayer(shop, dataset, "valid")
    record, _ = replayer.run(ModelStore(shop, "shop").get("sasrec"))
    cases, curve = replayer.cases, Curve(settings={})

    def note(seconds, slates):
        curve.add(seconds, slates, cases.targets)

    settings = plan_for(small_recipe("sasrec"), dataset).retrieval.retrievers[0].checked_settings()
    trace_sasrec(dataset.catalog, replayer.split, settings, 0, cases.histories, 10, note)
    seconds = [point.seconds for point in curve.points]
    assert len(seconds) == CHECKS and seconds == sorted(seconds)
    assert curve.points[0].ndcg < curve.points[-1].ndcg
    assert curve.points[-1].ndcg == pytest.approx(record.metrics["ndcg@10"], abs=0.002)


def test_a_missing_or_wrong_interpreter_is_refused(tmp_path):
    text = tmp_path / "notes"
    text.write_text("no program")
    text.chmod(0o755)
    causes = {
        tmp_path / "python": "is not a program",
        tmp_path: "is not a program",
        text: "can't be run",
        "false": "is not a Python with RecTools",
        sys.executable: "is not a Python with RecTools.*No module named",
    }
    for python, cause in causes.items():
        with pytest.raises(InputError, match=f"{cause}.*pip install"), rectools_in(str(python), 1):
            pass


@pytest.fixture
def bench(lastword, shop, tmp_path):
    if not (python := os.environ.get("LASTWORD_TEST_RECTOOLS")):
        pytest.skip("LASTWORD_TEST_RECTOOLS does not name a Python that has RecTools")
    recipe = tmp_path / "small.yaml"
    recipe.write_text(yaml.safe_dump({"extends": "sasrec", "settings": {"sasrec": SMALL}}))

    def run(*options, variant=recipe):
        arguments = variant, "--data", "shop", "--rectools", python, *options
        return lastword("bench", "training", *arguments, home=shop)

    return run


def test_both_learn_and_the_record_says_how_soon(bench):
    done = bench("--minutes", 1.5, "--rectools-settings", '{"batch_size": 128}', "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    ours, theirs, equal = result["lastword"], result["rectools"], result["equal_accuracy"]
    assert (result["format"], result["conditions"]["split"]) == (1, "valid")
    assert theirs["settings"]["n_factors"] == ours["settings"]["width"]
    assert theirs["settings"]["batch_size"] == 128
    assert "rectools" in theirs["versions"] and result["machine"]["cores"]
    bests = [max(point["ndcg"] for point in curve["points"]) for curve in (ours, theirs)]
    assert equal["ndcg"] == min(bests) > 0.7 * bests[0]
    assert theirs["stopped_by"] == ("cap" if bests[1] < bests[0] else "accuracy")
    ratio = equal["rectools_seconds"] / equal["lastword_seconds"]
    assert equal["ratio"] == pytest.approx(ratio, abs=0.01)


def test_it_says_when_the_cap_stopped_the_peer(bench):
    done = bench("--minutes", 0.001)
    assert done.returncode == 0, done.stderr
    assert "--minutes stopped RecTools" in done.stdout


def test_bad_settings_and_recipes_are_named(bench):
    for done, cause in [
        (bench("--rectools-settings", "[1]"), "takes a JSON object"),
        (bench("--rectools-settings", '{"wings": 2}'), "unexpected keyword argument 'wings'"),
        (bench(variant="fusion"), "is not SASRec alone"),
    ]:
        assert done.returncode and cause in done.stderr and "Traceback" not in done.stderr
