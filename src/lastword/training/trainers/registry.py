"""The trainer of each method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lastword.recommender.artifacts.part_files import PartContent
from lastword.recommender.data.splits import Sequences
from lastword.training.generative import letter, p5, rationales, rq_vae, tiger
from lastword.training.job import Job
from lastword.training.trainers import (
    adapters,
    bigrec,
    counting,
    graph,
    heads,
    llmrank,
    pretrained,
    semantic_lm,
    sequential,
    soft_llm,
    text,
)


@dataclass(frozen=True)
class Trainer:
    fit: Callable[[Job, Any], PartContent]
    effort: float
    """Its usual time against the others', by which `--minutes` is shared out."""
    check: Callable[[Any, Sequences], None] | None = None
    """Refuses settings that can't be trained on these events, before any time is spent."""


_NOTHING_TO_FIT = Trainer(lambda job, settings: PartContent(), 0.01)

TRAINERS = {
    "popular": Trainer(counting.fit_popular, 0.01),
    "covisit": Trainer(counting.fit_covisit, 0.05),
    "graph": Trainer(graph.fit_graph, 0.5),
    "trend": Trainer(counting.fit_trend, 0.01),
    "encoder": Trainer(text.fit_encoder, 0.1),
    "text": Trainer(text.fit_text, 1),
    "sasrec": Trainer(sequential.fit_sequential, 4),
    "gru4rec": Trainer(sequential.fit_sequential, 3),
    "bert4rec": Trainer(sequential.fit_sequential, 7),
    "fusion": Trainer(heads.fit_fusion, 1.5),
    "semantic-lm": Trainer(semantic_lm.fit_semantic_lm, 5),
    "soft-llm": Trainer(soft_llm.fit_soft_llm, 12, pretrained.check_model),
    "blend": Trainer(heads.fit_blend, 1.5),
    "pretrained": Trainer(pretrained.copy_model, 0.1, pretrained.check_model),
    "llmrank": Trainer(llmrank.fit_llmrank, 3),
    "reflect": Trainer(llmrank.fit_reflect, 6),
    "choice-adapter": Trainer(adapters.fit_choice_adapter, 20),
    "llamarec": _NOTHING_TO_FIT,
    "soft-choice-adapter": Trainer(adapters.fit_soft_choice_adapter, 20),
    "llara": _NOTHING_TO_FIT,
    "like-adapter": Trainer(adapters.fit_like_adapter, 10, adapters.check_ratings),
    "like-projector": Trainer(adapters.fit_like_projector, 10),
    "tallrec": _NOTHING_TO_FIT,
    "title-adapter": Trainer(adapters.fit_title_adapter, 25),
    "genrec": _NOTHING_TO_FIT,
    "title-vectors": Trainer(bigrec.fit_title_vectors, 4),
    "bigrec": Trainer(bigrec.fit_bigrec, 3),
    "id-search": _NOTHING_TO_FIT,
    "rq-vae": Trainer(rq_vae.fit_rq_vae, 1),
    "letter-codes": Trainer(letter.fit_letter_codes, 2),
    "tiger": Trainer(tiger.fit_tiger, 20),
    "letter": Trainer(tiger.fit_tiger, 12),
    "liger": Trainer(tiger.fit_liger, 12),
    "p5": Trainer(p5.fit_p5, 15, p5.check_t5),
    "p5-cid": Trainer(p5.fit_p5_cid, 15, p5.check_t5),
    "pod": Trainer(p5.fit_pod, 15, p5.check_t5),
    "rationales": Trainer(rationales.fit_rationales, 8),
    "rdrec": Trainer(p5.fit_pod, 15, p5.check_t5),
}
