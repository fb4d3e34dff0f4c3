"""Whole turns in this process, from the same steps that a server takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from lastword.recommender.assistant.chat.replies import reply_to
from lastword.recommender.assistant.chat.state import Dialogue
from lastword.recommender.assistant.desk import Desk
from lastword.recommender.assistant.settings import AssistantSettings
from lastword.recommender.data.catalog import Catalog
from lastword.recommender.pipeline.pipeline import Pipeline


@dataclass(frozen=True)
class Said:
    reply: str
    item_ids: list[str]
    dialogue: Dialogue


@dataclass(frozen=True)
class Clerk:
    desk: Desk
    catalog: Catalog
    settings: AssistantSettings
    pipeline: Pipeline

    def answer(self, before: Dialogue, message: str, history: Sequence[str], k: int) -> Said:
        catalog, settings = self.catalog, self.settings
        turn = self.desk.chat(catalog, settings, before, message, k)
        query, slate = turn.query(catalog, history, [], k), None
        if turn.outcome == "list":
            (slate,) = self.pipeline.recommend(catalog, [query])
        rows = turn.listed(catalog, slate, settings.personal_weight, k)
        reply = reply_to(turn, catalog, rows, query.history, settings.currency)
        return Said(reply, catalog.ids_of(rows), turn.after(catalog.ids_of(rows)))
