"""Whole turns in this process, from the same steps that a server takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from lastword.artifacts.models import Model
from lastword.assistant.chat.replies import reply_to
from lastword.assistant.chat.state import Dialogue
from lastword.assistant.chat.turn import Outcome
from lastword.assistant.service import AssistantService
from lastword.data.history import History
from lastword.data.request import Request, build_query
from lastword.data.values import Context
from lastword.pipeline.flow import Pipeline


@dataclass(frozen=True)
class Said:
    reply: str
    item_ids: list[str]
    dialogue: Dialogue
    outcome: Outcome


@dataclass(frozen=True)
class LocalChat:
    service: AssistantService
    context: Context
    model: Model
    pipeline: Pipeline
    llm_writes: bool = True
    """An evaluation that reads no reply leaves it to the template, as writing takes long."""

    def answer(
        self, before: Dialogue, message: str, history: Sequence[str] | History, k: int
    ) -> Said:
        """`history` is a user's stored events, or only the ids of their items."""
        catalog, model = self.context.catalog, self.model
        turn = self.service.chat(catalog, model, before, message, k)
        stored = history if isinstance(history, History) else History.of(catalog.rows_of(history))
        request = Request.model_construct(**turn.request(catalog, k))
        now = int(stored.times.max(initial=0))
        query = turn.with_liked(
            catalog, build_query(request, catalog, stored, model.reading, clock=now)
        )
        slate = (
            self.pipeline.recommend(self.context, [query])[0] if turn.outcome == "list" else None
        )
        rows = turn.listed(self.context, query, slate, model.assistant.personal_weight, k)
        reply, shown = reply_to(turn, catalog, rows, query.history.rows), catalog.ids_of(rows)
        if self.llm_writes and turn.llm_writes and shown:
            reply = self.service.reply(catalog, model, message, shown, reply)
        return Said(reply, shown, turn.after(shown), turn.outcome)
