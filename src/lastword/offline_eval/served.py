"""Replays held-out users through a live server, and checks its lists against this process's."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

import numpy as np
from pydantic import BaseModel

from lastword.artifacts.models import Model, ModelStore
from lastword.artifacts.outcomes import encode_ranks
from lastword.artifacts.records import Scored
from lastword.core.arrays import Rows
from lastword.core.errors import LastwordError
from lastword.core.ndcg import CUTOFF
from lastword.data.history import MAX_HISTORY
from lastword.data.values import Slate
from lastword.offline_eval import metrics
from lastword.offline_eval.replay import Advance, Replayer, padded
from lastword.pipeline.grounding import NO_ITEM

log = logging.getLogger(__name__)

NEAR_TIE = 1e-4
"""Scores this close, relatively or absolutely, may change places with a batch's rounding."""
_PAUSES = (0.2, 1.0, 3.0)


class Answer(Protocol):
    model_version: str
    degraded: str | None

    @property
    def item_ids(self) -> list[str]: ...


Ask = Callable[..., Answer]
"""Gets one variant's slate for a `history`, and maybe a `user_id`. Several threads call it."""


class Agreement(BaseModel):
    """How many users' served lists are, and are not, the replayed ones."""

    equal: int
    near_ties: int
    different: int


class ServedResult(Scored):
    """A replay through a server. Its latency and machine are the client's."""

    connections: int
    asked_again: int
    """Degraded answers, which were not scored."""
    agreement: Agreement | None
    """None if the workspace lacks the served model version."""
    saw_targets: bool
    """Whether the served model is known to have trained on the held-out events."""


def replay_served(
    replayer: Replayer,
    store: ModelStore,
    variant: str,
    ask: Ask,
    connections: int,
    advance: Advance = lambda users: None,
) -> tuple[ServedResult, Rows]:
    catalog, cases = replayer.dataset.catalog, replayer.cases
    histories = [catalog.ids_of(history) for history in cases.histories]
    version = _sound_answer(ask, histories[0])[0].model_version  # warms up, and fails early
    model = store.find(variant, version)
    asks = [ask] * len(cases)
    if model and model.user_attributes:
        asks = [partial(ask, user_id=user_id) for user_id in cases.user_ids]
    began, outcomes = time.perf_counter(), []
    with ThreadPoolExecutor(connections) as pool:
        for outcome in pool.map(_sound_answer, asks, histories):  # a failure cancels the rest
            outcomes.append(outcome)
            advance(1)
    seconds = time.perf_counter() - began
    answers, times, repeats = zip(*outcomes, strict=True)
    if any(answer.model_version != version for answer in answers):
        raise LastwordError(
            f"The server changed {variant}'s model version during the replay. Run it again."
        )
    slates = padded([catalog.rows_of(answer.item_ids) for answer in answers])
    if strangers := sum(item not in catalog for answer in answers for item in answer.item_ids):
        log.warning(
            "%d served items are not in %r. They count as misses and are left out of predictions. "
            "Check that the server runs on this dataset.",
            strangers,
            replayer.dataset.name,
        )
    ranks = metrics.ranks_of(slates, cases.targets)
    means, intervals = metrics.summarized(metrics.per_user(ranks))
    means["coverage"] = metrics.coverage(slates, int(catalog.visible.sum()))
    result = ServedResult(
        **replayer.study_of(variant, version, len(cases)),
        metrics=means,
        intervals=intervals,
        connections=connections,
        latency=metrics.latency_of(list(times)),
        users_per_second=round(len(cases) / seconds, 3),
        asked_again=sum(repeats),
        agreement=_agreement(replayer, model, slates) if model else None,
        saw_targets=bool(model and model.split_twin),
        ranks=encode_ranks(ranks),
    )
    return result, slates


def _sound_answer(ask: Ask, history: list[str]) -> tuple[Answer, float, int]:
    """An answer that is not degraded, the seconds it took, and how many came before it."""
    for repeats, pause in enumerate((*_PAUSES, 0)):
        began = time.perf_counter()
        answer = ask(history=history[-MAX_HISTORY:])
        if answer.degraded in (None, NO_ITEM):
            return answer, time.perf_counter() - began, repeats
        time.sleep(pause)
    raise LastwordError(
        f"The server's answers stay degraded ({answer.degraded}), and a fallback is never scored "
        "as the model. Wait until it has recovered, or lower --connections."
    )


def _agreement(replayer: Replayer, model: Model, served: Rows) -> Agreement:
    replayed = padded([slate.rows for slate in replayer.slates(model, range(len(served)))])
    unequal = np.flatnonzero((replayed != served).any(axis=1)).tolist()
    # A tie at the last place is with an item below it. Going deeper than retrieval does would
    # change the candidates.
    k = max(CUTOFF, min(2 * CUTOFF, model.recipe["candidates"]))
    longer = replayer.slates(model, unequal, k)
    ties = sum(
        is_near_tie(served[user], slate) for user, slate in zip(unequal, longer, strict=True)
    )
    return Agreement(
        equal=len(served) - len(unequal), near_ties=ties, different=len(unequal) - ties
    )


def is_near_tie(served: Rows, replayed: Slate, k: int = CUTOFF) -> bool:
    """Whether each served item has, in replay, nearly the score that replay has at its place."""
    scores = dict(zip(replayed.rows.tolist(), replayed.scores.tolist(), strict=True))
    expected = replayed.scores[:k]
    found = [scores.pop(row, np.nan) for row in served[: len(expected)].tolist()]
    return bool(np.allclose(found, expected, rtol=NEAR_TIE, atol=NEAR_TIE))
