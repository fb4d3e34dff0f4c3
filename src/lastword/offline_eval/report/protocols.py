"""Whether the split on global time puts the variants in the order that leave-one-out does."""

from collections.abc import Sequence
from itertools import combinations

import scipy  # scipy.stats takes seconds, and loads at its first use

from lastword.artifacts.records import Record
from lastword.offline_eval.report.sections import Section
from lastword.offline_eval.report.tables import Table, share

_METRIC = "ndcg@10"


def protocol_sections(records: Sequence[Record]) -> list[Section]:
    """One for each split and `seen` mode in which two recipes have records of both protocols."""
    known = {(record.recipe_hash, record.conditions): record for record in records}
    groups: dict[tuple[str, str], list[tuple[Record, Record]]] = {}
    for (recipe, conditions), temporal in known.items():
        usual = known.get((recipe, conditions.model_copy(update={"protocol": "leave-one-out"})))
        if conditions.protocol == "temporal" and usual:
            groups.setdefault((conditions.split, conditions.seen), []).append((usual, temporal))
    return [_section(*key, pairs) for key, pairs in groups.items() if len(pairs) > 1]


def _section(split: str, seen: str, pairs: list[tuple[Record, Record]]) -> Section:
    pairs.sort(key=lambda pair: -pair[0].metrics[_METRIC])
    usual, temporal = ([pair[side].metrics[_METRIC] for pair in pairs] for side in (0, 1))
    names = [pair[0].variant for pair in pairs]
    swapped = [
        f"{names[later]} passes {names[earlier]}"
        for earlier, later in combinations(range(len(pairs)), 2)
        if temporal[later] > temporal[earlier] and usual[later] < usual[earlier]
    ]
    finding = "The split on global time ranks the variants as leave-one-out does."
    if swapped:
        tau = scipy.stats.kendalltau(usual, temporal).statistic
        finding = (
            f"The two protocols rank the variants differently (Kendall's tau is "
            f"{tau:.2f}). On global time, {', '.join(swapped)}."
        )
    rows = [[name, *_placed(usual, at), *_placed(temporal, at)] for at, name in enumerate(names)]
    note = "The protocols have other users and targets, so only the places compare."
    table = Table("NDCG@10", ["Variant", "Leave-one-out", "Place", "Temporal", "Place"], rows, note)
    return Section(f"The two protocols, --split {split}, --seen {seen}", finding, [], [table], [])


def _placed(scores: list[float], at: int) -> list[str]:
    return [share(scores[at]), f"{1 + sum(score > scores[at] for score in scores)}"]
