"""Betters an instruction: the LLM rewrites it from its own misses, and UCB tries the results."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lastword.llm.interface import Prompt
from lastword.llm.quoting import as_data
from lastword.methods.prompted.base import connect
from lastword.methods.prompted.fit.pacing import paced
from lastword.methods.prompted.fit.steps import Steps
from lastword.methods.prompted.label_lists import Lister
from lastword.methods.prompted.llmrank import ReflectSettings
from lastword.methods.prompted.wording import Wording
from lastword.training.job import Job

_EXPLORATION = 0.15  # about twice the standard error of one batch's NDCG
_MISSES_SHOWN = 2
_WRITTEN_TOKENS = 48
_SHORTEST_INSTRUCTION = 20  # characters
_COACH = "You improve the instruction of a recommender that ranks items for a shopper."


@dataclass
class Entry:
    instruction: str
    rewards: list[float] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)

    def bound(self, trials: int, sign: int = 1) -> float:
        """The upper confidence bound of its reward, or the lower."""
        if not self.rewards:
            return sign * math.inf
        reach = _EXPLORATION * math.sqrt(math.log(trials + 1) / len(self.rewards))
        return float(np.mean(self.rewards)) + sign * reach


class Reflection:
    def __init__(self, job: Job, settings: ReflectSettings) -> None:
        self._job = job
        self._settings = settings
        self._lm = connect(settings, job.needs)
        self._wording = Wording(job.catalog, self._lm.meter, settings)
        self._lister = Lister(self._lm, self._wording, settings)
        self._steps = Steps(job)

    def run(self) -> dict[str, Any]:
        """A rewrite wins only if even its lower bound is above the first instruction's mean."""
        settings, pool = self._settings, [Entry(self._settings.instruction)]
        # Rewriting is spread over the first half, which leaves trials for the last rewrite.
        gap = max(1, settings.trials // (2 * settings.reflections))
        for trial in paced(self._job, range(settings.trials)):
            self._try(max(pool, key=lambda entry: entry.bound(trial)))
            if (trial + 1) % gap == 0 and trial < gap * settings.reflections:
                text = self._rewritten(max(pool, key=lambda entry: entry.bound(trial, -1)))
                if text and all(text != entry.instruction for entry in pool):
                    pool.append(Entry(text))
        winner = max(pool, key=lambda entry: entry.bound(settings.trials, -1))
        if winner.bound(settings.trials, -1) <= np.mean(pool[0].rewards):
            winner = pool[0]
        tried = [
            {"instruction": e.instruction, "trials": len(e.rewards), "ndcg": np.mean(e.rewards)}
            for e in pool
            if e.rewards
        ]
        return {"instruction": winner.instruction, "start_won": winner is pool[0], "pool": tried}

    def _try(self, entry: Entry) -> None:
        """Every instruction meets the same batches in the same order, which pairs their rewards."""
        random = np.random.default_rng([self._job.seed, len(entry.rewards)])
        steps = [self._steps.draw(random) for _ in range(self._settings.batch_size)]
        planted = [self._steps.planted(step, self._settings.shortlist, random) for step in steps]
        cases = [(step.history, rows) for step, (rows, _) in zip(steps, planted, strict=True)]
        gains = []
        for (history, rows), (_, slot), listing in zip(
            cases, planted, self._lister.ask(entry.instruction, cases), strict=True
        ):
            named = listing.valid
            gains.append(1 / math.log2(named.index(slot) + 2) if slot in named else 0.0)
            if named and named[0] != slot:
                *past, picked, right = self._wording.titles(
                    np.append(history[-self._settings.history :], rows[[named[0], slot]])
                )
                entry.misses.append(
                    f"History: {'; '.join(past)}\nIt picked: {picked}\nRight was: {right}\n\n"
                )
        entry.rewards.append(float(np.mean(gains)))

    def _rewritten(self, entry: Entry) -> str | None:
        misses, entry.misses = entry.misses[:_MISSES_SHOWN], entry.misses[_MISSES_SHOWN:]
        if not misses:
            return None
        case = [f"Instruction: {entry.instruction}\n\n", *misses]
        reason = self._written(
            [*case, "In one sentence, why did it go wrong?"], "It went wrong because"
        )
        request = f"Reason: {reason}\nWrite a better instruction, in one sentence."
        text = self._written([*case, request], "Better instruction:").strip("\"' ")
        return text if len(text) >= _SHORTEST_INSTRUCTION else None

    def _written(self, pieces: list[str], opening: str) -> str:
        prompt = Prompt(_COACH, [pieces], opening)
        return as_data(self._lm.generate([prompt], _WRITTEN_TOKENS)[0].texts[0])
