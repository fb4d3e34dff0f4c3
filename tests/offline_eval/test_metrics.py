import ir_measures
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lastword.artifacts.outcomes import Outcomes
from lastword.data.values import Slate
from lastword.offline_eval import metrics
from lastword.offline_eval.replay import padded
from lastword.offline_eval.served import is_near_tie

MEASURES = {
    "hit@5": ir_measures.Success @ 5,
    "hit@10": ir_measures.Success @ 10,
    "ndcg@5": ir_measures.nDCG @ 5,
    "ndcg@10": ir_measures.nDCG @ 10,
    "mrr@10": ir_measures.RR @ 10,
}
items = st.integers(0, 14)
users = st.lists(
    st.tuples(st.lists(items, min_size=1, max_size=10, unique=True), items), min_size=1
)
rank_lists = st.lists(st.integers(0, 10), min_size=1).map(lambda ranks: np.array(ranks, np.uint8))


def random_ranks(random, count, hit_rate):
    return (random.integers(1, 11, count) * (random.random(count) < hit_rate)).astype(np.uint8)


@given(users)
def test_metrics_equal_those_of_ir_measures(cases):
    slates, targets = zip(*cases, strict=True)
    qrels = {str(user): {str(target): 1} for user, target in enumerate(targets)}
    run = {
        str(user): {str(item): float(-place) for place, item in enumerate(slate)}
        for user, slate in enumerate(slates)
    }
    theirs = ir_measures.calc_aggregate(MEASURES.values(), qrels, run)
    ours, _ = metrics.summarized(
        metrics.per_user(metrics.ranks_of(padded(slates), np.array(targets)))
    )
    assert ours == pytest.approx({name: theirs[measure] for name, measure in MEASURES.items()})


def test_coverage_counts_distinct_items_and_no_padding():
    assert metrics.coverage(padded([[0, 1], [1, 7], []]), 12) == 3 / 12


@given(rank_lists)
def test_an_interval_holds_its_mean_and_never_claims_certainty(ranks):
    means, intervals = metrics.summarized(metrics.per_user(ranks))
    for name, (low, high) in intervals.items():
        assert 0 <= low <= means[name] <= high <= 1 and low < high


@pytest.mark.parametrize("hits", [0, 3, 40])
def test_a_share_gets_wilsons_interval(hits):
    expected = stats.binomtest(hits, 40).proportion_ci(method="wilson")
    assert metrics.mean_interval((np.arange(40) < hits) * 1.0) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("count", [200, 2000])
def test_intervals_cover_the_truth_95_times_in_100(count):
    random = np.random.default_rng(0)
    truth = {
        name: 0.05 * values.mean() for name, values in metrics.per_user(np.arange(1, 11)).items()
    }
    covered = {name: [] for name in truth}
    for _ in range(2000):
        _, intervals = metrics.summarized(metrics.per_user(random_ranks(random, count, 0.05)))
        for name, (low, high) in intervals.items():
            covered[name].append(low <= truth[name] <= high)
    assert all(0.93 < np.mean(each) < 0.98 for each in covered.values())


def test_paired_tests_equal_scipys_on_the_shared_users():
    random = np.random.default_rng(1)
    ranks, baseline = random_ranks(random, 900, 0.3), random_ranks(random, 500, 0.25)
    ours, theirs = metrics.per_user(ranks[:500]), metrics.per_user(baseline)
    for name, gap in metrics.difference(
        Outcomes.of_ranks(ranks), Outcomes.of_ranks(baseline)
    ).items():
        expected = stats.ttest_rel(ours[name], theirs[name])
        assert gap.p_value == pytest.approx(expected.pvalue)
        assert gap.interval == pytest.approx(tuple(expected.confidence_interval()))


@given(rank_lists, rank_lists)
def test_swapping_the_pair_mirrors_the_result(ranks, baseline):
    mirrored = metrics.difference(Outcomes.of_ranks(baseline), Outcomes.of_ranks(ranks))
    for name, gap in metrics.difference(
        Outcomes.of_ranks(ranks), Outcomes.of_ranks(baseline)
    ).items():
        low, high = gap.interval
        assert -1 <= low <= gap.difference <= high <= 1 and 0 <= gap.p_value <= 1
        assert mirrored[name].interval == pytest.approx((-high, -low))
        assert mirrored[name].p_value == pytest.approx(gap.p_value)


@given(rank_lists)
def test_a_variant_does_not_differ_from_itself(ranks):
    gaps = metrics.difference(Outcomes.of_ranks(ranks), Outcomes.of_ranks(ranks)).values()
    assert all((gap.difference, gap.p_value) == (0, 1) for gap in gaps)


def test_latency_is_in_milliseconds():
    latency = metrics.latency_of([count / 1000 for count in range(101, 0, -1)])
    assert (latency.queries, latency.median_ms, latency.p99_ms) == (101, 51, 100)
    assert latency.median_interval_ms == (40, 62)


@pytest.mark.parametrize(
    ("served", "expected"),
    [
        ([1, 0, 2, 3, 4, 5, 6, 7, 8, 9], True),
        ([0, 1, 2, 3, 4, 5, 6, 7, 8, 10], True),
        ([0, 1, 3, 2, 4, 5, 6, 7, 8, 9], False),
        ([0, 1, 2, 3, 4, 5, 6, 7, 8, 11], False),
        ([0, 1, 2, 3, 4, 5, 6, 7, 8, 99], False),
        ([0, 1, 2, 3, 4, 5, 6, 7, 8, -1], False),
        ([0, 0, 2, 3, 4, 5, 6, 7, 8, 9], False),
    ],
)
def test_only_items_with_nearly_equal_scores_may_change_places(served, expected):
    scores = np.array([9, 8.99999, 8, 7, 6, 5, 4, 3, 2, 1, 0.99999, 0.9], np.float32)
    assert is_near_tie(np.array(served), Slate(np.arange(12), scores, "lm")) is expected
