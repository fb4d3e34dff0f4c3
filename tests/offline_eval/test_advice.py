"""What a replay advises, on the committed records."""

from pathlib import Path

import pytest

from lastword.artifacts.records import Record, read_record
from lastword.offline_eval.advice import advice

RESULTS = Path(__file__).parents[2] / "results"


def advised(dataset, conditions, *variants):
    paths = [RESULTS / dataset / f"{name}.test.{conditions}.record.json" for name in variants]
    return advice([read_record(path, Record) for path in paths])


@pytest.mark.parametrize(
    ("others", "opening"),
    [
        ([], "Ship llamarec without its LM (NDCG@10 0.0218)."),
        (["popular"], "Ship llamarec without its LM."),
        (["popular", "covisit"], "Ship llamarec without its LM."),
        (["popular", "sasrec"], "Ship sasrec."),
    ],
)
def test_an_lm_that_adds_nothing_is_never_shipped(others, opening):
    lines = advised("electronics", "drop", "llamarec", *others)
    assert lines[0] == opening
    assert lines[-1].endswith("It is not shown to earn its latency.")


def test_an_lm_that_pays_is_shipped():
    lines = advised("retail", "drop.temporal.visits", "trending", "fusion", "soft-llm")
    assert lines[0] == "Ship soft-llm."
    assert lines[-1].endswith("It earns its latency.")


def test_an_lm_must_beat_the_best_variant_that_has_none():
    lines = advised("sci", "keep", "popular", "tiger", "sasrec")
    assert lines[0] == "Ship sasrec."
    assert "sasrec, which has none" in lines[-1]
    assert lines[-1].endswith("It is not shown to earn its latency.")
