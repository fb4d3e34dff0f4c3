import asyncio
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from lastword.core.errors import InputError, describe_invalid
from lastword.data.catalog import Item, ItemChange
from lastword.data.rules import Rules, check_rules
from lastword.data.times import epoch_ms
from lastword.data.values import Context, Failure, Ranking
from lastword.pipeline.flow import answer
from lastword.pipeline.rules import keep_rules, pinned_items
from tests.queries import of_ids
from tests.recommender.contract import Loaded

RULES = TypeAdapter(Rules)
HIDDEN = 7


def fields_of(row):
    tags = [f"t{row % 3}", f"u{row % 11}"] if row % 5 else None
    return {"maker": f"m{row % 6}", "in_stock": row % 4 > 0, "tags": tags}


@pytest.fixture(scope="module")
def shop(trained_shop):
    loaded = Loaded(trained_shop, "covisit")
    ids = list(loaded.catalog.ids)
    loaded.change(
        *(ItemChange(item_id, Item(**fields_of(row))) for row, item_id in enumerate(ids)),
        ItemChange(ids[HIDDEN], None),
    )
    return loaded


def context_of(shop, rules):
    return Context(shop.catalog, rules=RULES.validate_python(rules))


def slate_of(shop, rules, history=None, **fields):
    query = of_ids(shop.catalog, shop.history if history is None else history, **fields)
    return shop.pipeline.recommend(context_of(shop, rules), [query])[0]


def rows_of(*args, **fields):
    return slate_of(*args, **fields).rows.tolist()


def moves_of(slate):
    return [(move.rule, move.kind, move.row, move.before, move.after) for move in slate.moves]


def test_a_boost_moves_each_match_up_by_its_places(shop):
    a, b, c, d, _, _, g, h = rows_of(shop, [], k=8)
    boost = {"boost": {"item_id": shop.catalog.ids_of(np.array([b, g, h]))}, "places": 3}
    slate = slate_of(shop, [boost], k=6)
    assert slate.rows.tolist() == [b, a, c, g, h, d]
    assert moves_of(slate) == [(1, "boost", b, 2, 1), (1, "boost", g, 7, 4), (1, "boost", h, 8, 5)]
    plain = slate_of(shop, [], k=8)
    assert slate.scores[3] == plain.scores[6]


@pytest.mark.parametrize("history", [None, []])
def test_a_boosted_item_joins_from_far_below_the_candidates(shop, history):
    last = rows_of(shop, [], history, k=150)[-1]
    boost = {"boost": {"item_id": [shop.catalog.ids[last]]}, "places": 500}
    slate = slate_of(shop, [boost], history)
    assert slate.rows.tolist() == [last, *rows_of(shop, [], history, k=9)]
    assert (last in slate.candidates.rows) == (history is None)


def test_a_boost_of_a_few_places_costs_no_second_retrieval(shop):
    last = rows_of(shop, [], k=150)[-1]
    boost = {"boost": {"item_id": [shop.catalog.ids[last]]}, "places": 3}
    slate = slate_of(shop, [boost])
    assert slate.rows.tolist() == rows_of(shop, []) and last not in slate.candidates.rows


def test_a_pin_takes_its_position_and_counts_toward_a_cap(shop):
    first = rows_of(shop, [])[0]
    pinned = next(r for r in range(first % 6 + 60, 400, 6) if r not in rows_of(shop, [], k=100))
    rules = [{"cap": "maker", "most": 1}, {"pin": shop.catalog.ids[pinned], "position": 2}]
    slate = slate_of(shop, rules, k=3, seen="keep" if pinned in shop.cases.histories[0] else "drop")
    assert slate.rows[1] == pinned
    assert first not in slate.rows
    assert (1, "cap", first, 1, None) in moves_of(slate)
    assert slate.moves[-1].described(shop.catalog) | {"before": None} == {
        "rule": 2, "kind": "pin", "item_id": shop.catalog.ids[pinned], "before": None, "after": 2,
    }  # fmt: skip


def test_a_pin_shows_nothing_that_may_not_be_shown(shop):
    ids, plain = shop.catalog.ids, rows_of(shop, [])
    assert rows_of(shop, [{"pin": ids[HIDDEN]}]) == plain
    assert rows_of(shop, [{"pin": "no such item"}]) == plain
    assert rows_of(shop, [{"pin": shop.history[0]}]) == plain
    assert rows_of(shop, [{"pin": ids[plain[0]], "position": 11}]) == plain
    assert 8 not in rows_of(shop, [{"pin": ids[8]}], [], exclude=[ids[8]])
    assert 8 not in rows_of(shop, [{"pin": ids[8]}, {"only": {"in_stock": [True]}}], [])


def test_only_and_a_filter_on_one_field_both_hold(shop):
    rows = rows_of(shop, [{"only": {"maker": ["m1", "m2"]}}], filter={"maker": ["m2", "m3"]})
    assert rows == rows_of(shop, [], filter={"maker": ["m2"]})


def test_the_top_of_every_category_path_is_no_group(shop):
    paths = [Item(category=f"c{row % 5}", categories=["Shop", f"c{row % 5}"]) for row in range(400)]
    catalog = shop.catalog.changed(list(map(ItemChange, shop.catalog.ids, paths)))
    context = Context(catalog, rules=RULES.validate_python([{"cap": "category", "most": 1}]))
    (slate,) = shop.pipeline.recommend(context, [of_ids(catalog)])
    assert sorted(slate.rows % 5) == [0, 1, 2, 3, 4]


def test_a_rule_holds_on_its_pages_and_days(shop):
    when = yaml.safe_load("{from: 2026-12-01, until: 2026-12-24, scenarios: [trending]}")
    rules = [{"pin": shop.catalog.ids[399], **when}]

    def is_pinned(now, scenario="trending"):
        return rows_of(shop, rules, [], now=epoch_ms(now), scenario=scenario)[0] == 399

    assert is_pinned("2026-12-01T00:00:00Z") and is_pinned("2026-12-24T23:59:59Z")
    assert not is_pinned("2026-11-30T23:59:59Z") and not is_pinned("2026-12-25T00:00:00Z")
    assert not is_pinned("2026-12-10", "for-you")
    dumped = RULES.dump_python(RULES.validate_python(rules), mode="json")
    assert dumped == [rules[0] | {"from": "2026-12-01", "until": "2026-12-24", "position": 1}]


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ({"position": 2}, "exactly one of only, pin, boost and cap"),
        ({"pin": "a", "cap": "brand", "most": 1}, "exactly one of"),
        ({"pin": "a", "position": 0}, "position: give 1 or more"),
        ({"cap": "brand"}, "most: this is required"),
        ({"pin": "a", "from": "soon"}, "from: it is not a time"),
        ({"pin": "a", "from": "2026-02-02", "until": "2026-02-01"}, "must be later"),
        ({"pin": "a", "scenarios": ["home"]}, "'for-you'"),
    ],
)
def test_a_wrong_rule_is_named(rule, problem):
    with pytest.raises(ValidationError) as caught:
        RULES.validate_python([rule])
    assert problem in describe_invalid(caught.value)


def test_a_misspelt_field_or_item_is_refused(shop):
    with pytest.raises(InputError, match=r"Rule 1: .*Did you mean 'maker'"):
        check_rules(shop.catalog, RULES.validate_python([{"cap": "makr", "most": 1}]))
    with pytest.raises(InputError, match="Rule 1 pins 'nothing'"):
        check_rules(shop.catalog, RULES.validate_python([{"pin": "nothing"}]))


class Faulty:
    """Stages of which one fails, or whose LM says what it likes."""

    def __init__(self, shop, fault):
        self.retrieval, self.fault = shop.pipeline.retrieval, fault

    async def retrieve(self, context, queries):
        if self.fault == "retrieval":
            return [Failure("retrieval_timeout")]
        return self.retrieval.retrieve(context, queries)

    async def decide(self, queries, retrieved):
        if self.fault == "wild":
            return [Ranking(np.array([4, HIDDEN, 4, 10, 16, 900]), np.ones(6, np.float32))] * len(
                queries
            )
        return [Failure("lm_timeout") if self.fault else None] * len(queries)


makers = st.lists(st.sampled_from([f"m{n}" for n in range(6)]), min_size=1, max_size=5)
some_rules = st.fixed_dictionaries(
    {},
    optional={
        "in_stock": st.just(True),
        "boost": st.tuples(makers, st.integers(1, 300)),
        "maker": st.integers(1, 4),
        "tags": st.integers(2, 6),
        "pins": st.dictionaries(st.integers(1, 12), st.integers(0, 30), max_size=3),
    },
)


def spelled(shop, drawn):
    pins = drawn.get("pins", {}).items()
    rules = [{"pin": shop.catalog.ids[row], "position": position} for position, row in pins]
    rules += [{"cap": field, "most": drawn[field]} for field in ("maker", "tags") if field in drawn]
    if "boost" in drawn:
        rules.append({"boost": {"maker": drawn["boost"][0]}, "places": drawn["boost"][1]})
    return rules + [{"only": {"in_stock": [True]}}] * ("in_stock" in drawn)


def obeys(rows, drawn):
    fields = [fields_of(row) for row in rows]
    by_maker = Counter(each["maker"] for each in fields)
    by_tag = Counter(tag for each in fields for tag in each["tags"] or ())
    return (
        HIDDEN not in rows
        and len(set(rows)) == len(rows)
        and all(each["in_stock"] or "in_stock" not in drawn for each in fields)
        and max(by_maker.values(), default=0) <= drawn.get("maker", 999)
        and max(by_tag.values(), default=0) <= drawn.get("tags", 999)
    )


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    some_rules,
    st.integers(1, 30),
    st.sampled_from([None, "retrieval", "lm", "wild"]),
    st.booleans(),
)
def test_every_path_obeys_and_leaves_no_room_unused(shop, drawn, k, fault, is_stranger):
    context = context_of(shop, spelled(shop, drawn))
    query = of_ids(shop.catalog, [] if is_stranger else shop.history, k=k, seen="keep")
    (slate,) = asyncio.run(answer(Faulty(shop, fault), shop.pipeline.grounding, context, [query]))
    rows = slate.rows.tolist()
    assert obeys(rows, drawn) and len(rows) <= k and len(slate.scores) == len(rows)
    if len(rows) < k:
        assert not any(obeys([*rows, other], drawn) for other in range(400))
    for position, row in list(drawn.get("pins", {}).items())[:1]:
        if position <= len(rows) and obeys([row], drawn):
            assert rows[position - 1] == row
    shown = shop.catalog.ids_of(slate.rows)
    assert keep_rules(context, query, shown) == shown


@settings(max_examples=50, derandomize=True, deadline=None)
@given(some_rules, st.permutations(range(40)))
def test_a_mixed_list_is_cut_by_the_same_rules(shop, drawn, mixed):
    context, query = context_of(shop, spelled(shop, drawn)), of_ids(shop.catalog, k=5)
    kept = keep_rules(context, query, shop.catalog.ids_of(np.array(mixed)))
    assert len(kept) == 5 and obeys(shop.catalog.rows_of(kept).tolist(), drawn)
    pins = pinned_items(context, query)
    assert all(kept[index] == item_id for index, item_id in pins.items())
    others = [
        mixed.index(row)
        for row in shop.catalog.rows_of(kept)
        if shop.catalog.ids[row] not in pins.values()
    ]
    assert others == sorted(others)


def test_grounding_alone_applies_the_rules(shop):
    context = context_of(shop, [{"only": {"maker": ["m3"]}}])
    query = replace(of_ids(shop.catalog), k=20)
    slate = shop.pipeline.grounding.ground(context, query, Failure("model_loading"))
    assert (slate.rows % 6).tolist() == [3] * 20
    assert moves_of(slate) == [(1, "only", None, None, None)]
