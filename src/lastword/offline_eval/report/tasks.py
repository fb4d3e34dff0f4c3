"""The section of a report that shows the assistant's tasks."""

from collections.abc import Sequence

from lastword.offline_eval.report.sections import Section
from lastword.offline_eval.report.tables import Cell, Table
from lastword.offline_eval.tasks.result import Figure, TaskResult

_COLUMNS = {
    "mae": ("MAE", ".3f"),
    "rmse": ("RMSE", ".3f"),
    "mape": ("MAPE", ".1%"),
    "ndcg": ("NDCG", ".3f"),
    "auc": ("AUC", ".3f"),
    "brier": ("Brier", ".3f"),
    "rouge-1": ("ROUGE-1", ".3f"),
    "rouge-2": ("ROUGE-2", ".3f"),
    "rouge-l": ("ROUGE-L", ".3f"),
    "unsupported": ("Texts with an unsupported word", ".0%"),
    "unsupported_words": ("Unsupported words", ".0%"),
    "success": ("Success", ".1%"),
    "first_turn": ("In the first turn", ".1%"),
    "turns": ("Turns needed", ".2f"),
    "violations": ("Violations", ",.0f"),
    "invented": ("Invented", ",.0f"),
    "median_ms": ("Median ms", ",.0f"),
    "p99_ms": ("p99 ms", ",.0f"),
    "judged": ("Judged, 1 to 5 (model-labelled)", ".2f"),
    "all_right": ("All right", ".0%"),
    "category": ("Category", ".0%"),
    "brand": ("Brand", ".0%"),
    "not_brand": ("Refused brand", ".0%"),
    "price": ("Price", ".0%"),
    "sort": ("Sort", ".0%"),
    "answer": ("Kind of reply", ".0%"),
    "reordered": ("Reordering, NDCG@5", ".3f"),
    "retrieved": ("Whole catalog, NDCG@10", ".3f"),
    **{f"recall@{k}": (f"Recall@{k}", ".3f") for k in (1, 10, 50)},
}
_RATINGS = (
    "{ratings:,} held-out ratings of {users:,} users. A like is a rating above {like_above:g}. "
    "NDCG is of each user's held-out items, where their ratings differ. {best} did best on "
    "validation."
)
_CHECKED = "A word is unsupported if it claims something and is in none of the text's facts."
_TASKS = {
    "rating": ("Users' ratings", _RATINGS),
    "like": ("Users' likes", _RATINGS),
    "item-rating": (
        "Items' public ratings",
        "{users:,} items, against their {field}, which no method reads. {best} did best on "
        "validation.",
    ),
    "explanation": (
        "Explanations",
        "Of {users:,} users' held-out items, of which {explained:.0%} have a reason in the "
        f"history. ROUGE is against the first sentence of the user's own review. {_CHECKED}",
    ),
    "summary": (
        "Blurbs",
        "Of {users:,} items, in at most {words} words. ROUGE is against as many words of a "
        f"held-out review. {_CHECKED} A served blurb has passed that same check.",
    ),
    "chat": (
        "Simulated shoppers",
        "{users:,} scripted shoppers, {where}, each after a held-out item: success is its being "
        "among 5 items within 5 turns. Violations count shown items that break what the shopper "
        "said, or the returned constraints. Invented counts items, prices and brands.",
    ),
    "constraints": (
        "Constraints read from messages",
        "{users:,} messages of {file}. A category is right if most of the items that it lets "
        "through are in a labelled one.",
    ),
    "search": (
        "Search",
        "{users:,} queries of {file}, among {items:,} items. An item's gain is the square of its "
        "label above the lowest. In the whole catalog, an item that nobody judged gains nothing.",
    ),
    "redial": (
        "ReDial",
        "{targets:,} films that the recommender was the first to name, in {users:,} dialogues, "
        "among {films:,} films. All that learns is fitted on {fitted:,} other dialogues.",
    ),
}


def task_section(results: Sequence[TaskResult]) -> Section:
    summary = "With 95% intervals. The language model is " + " or ".join(
        dict.fromkeys(str(result.details["lm"]) for result in results)
    )
    title = f"The assistant, --split {results[0].conditions.split}"
    return Section(title, f"{summary}.", [], list(map(_table, results)), results)


def _table(result: TaskResult) -> Table:
    title, note = _TASKS[result.task]
    names = [name for name in _COLUMNS if any(name in own for own in result.methods.values())]
    rows = [
        [method, *(_cell(own.get(name), _COLUMNS[name][1]) for name in names)]
        for method, own in result.methods.items()
    ]
    headings = ["Method", *(_COLUMNS[name][0] for name in names)]
    note = note.format(users=result.users, **result.details)
    return Table(f"{title} ({result.variant})", headings, rows, note)


def _cell(figure: Figure | None, form: str) -> str | Cell:
    if figure is None:
        return ""
    ends = (format(end, form) for end in figure.interval or ())
    return Cell(format(figure.value, form), " to ".join(ends))
