"""Lastword's beam search against transformers' `generate`, on the same weights and users."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from lastword.offline_eval.replay import Advance, Replayer
from lastword.recommender.arrays import Rows
from lastword.recommender.artifacts.models import Model
from lastword.recommender.artifacts.records import Study
from lastword.recommender.deciders.generative.writer import IdSearch, IdWriter
from lastword.recommender.errors import InputError
from lastword.recommender.networks.t5.exchange import as_transformers
from lastword.recommender.networks.t5.lanes import Lanes, Source
from lastword.recommender.networks.t5.network import HIDDEN
from lastword.recommender.pipeline.allowed import Allowed
from lastword.recommender.pipeline.values import Query, Ranking

_BATCH = 32
_TIE = 1e-3
Result = TypeVar("Result")


class DecodingResult(Study):
    beams: int
    ours_ms: float
    generate_ms: float
    """For a user, in batches, with the encoder's pass."""
    same_list: float
    """The share of users with the same items in the same order, but for ties."""
    largest_gap: float

    def figures(self) -> dict[str, Any]:
        return {"speed_up": self.generate_ms / self.ours_ms}


class Reference:
    """The writer's weights in transformers' T5, decoded with `prefix_allowed_tokens_fn`."""

    def __init__(self, writer: IdWriter) -> None:
        self._writer, self._network = writer, writer.network
        self._model = as_transformers(writer.network)
        self._rows = {tuple(writer.trie.ids[row].tolist()): row for row in writer.trie.rows}
        following: dict[tuple[int, ...], set[int]] = {}
        for tokens in self._rows:
            for depth, token in enumerate(tokens):
                following.setdefault(tokens[:depth], set()).add(token)
        self._following = {prefix: sorted(tokens) for prefix, tokens in following.items()}
        self._biases: dict[str, Tensor] = {}
        for block in self._model.encoder.block:
            self._take_bias(block.layer[0].SelfAttention, "encoder")
        for block in self._model.decoder.block:
            self._take_bias(block.layer[1].EncDecAttention, "recall")

    @torch.inference_mode()
    def write(self, histories: Sequence[Rows], beams: int) -> list[Ranking]:
        inputs = self._inputs([self._writer.source(history) for history in histories], beams)
        written = self._model.generate(
            inputs_embeds=inputs,
            num_beams=beams,
            num_return_sequences=beams,
            max_new_tokens=len(self._writer.trie.levels),
            length_penalty=0.0,
            renormalize_logits=self._writer.settings.trie_softmax,
            prefix_allowed_tokens_fn=lambda _, tokens: self._following[tuple(tokens.tolist()[1:])],
            return_dict_in_generate=True,
            output_scores=True,
        )
        rows = np.array([self._rows[tuple(ids[1:])] for ids in written.sequences.tolist()])
        scores = written.sequences_scores.cpu().numpy()
        return list(map(Ranking, rows.reshape(-1, beams), scores.reshape(-1, beams)))

    def _inputs(self, sources: list[Source], beams: int) -> Tensor:
        """Padded on the left. The causal mask and the recency bias go in as position biases."""
        network, lanes = self._network, Lanes.whole(sources)
        length = int(lanes.cuts.max())
        slots = (lanes.last[:, None] + np.arange(1 - length, 1)).clip(min=0)
        places = np.arange(length) - (length - lanes.cuts[:, None])
        seen = (places >= 0)[:, None] & (places[:, None] < lanes.reach.ravel()[slots][..., None])
        hidden = network.tensor(~seen * np.float32(HIDDEN))[:, None]
        self._biases["encoder"] = network.encoder_bias(length) + hidden
        recall = hidden[:, :, -1:].expand(-1, network.shape.heads, -1, -1)
        if network.recency is not None:
            recall = recall + network.recency(length)[:, -1:]
        self._biases["recall"] = recall.repeat_interleave(beams, dim=0)
        return network.embed(lanes).flatten(0, 1)[network.tensor(slots)]

    def _take_bias(self, attention: torch.nn.Module, name: str) -> None:
        attention.register_forward_pre_hook(
            lambda _, args, named: (args, named | {"position_bias": self._biases[name]}),
            with_kwargs=True,
        )


def compare_decoding(replayer: Replayer, model: Model, advance: Advance) -> DecodingResult:
    decider, catalog = replayer.pipeline(model).decider, replayer.catalog
    if not isinstance(decider, IdSearch) or decider.ablations:
        raise InputError(f"{model.variant} does not rank by writing ids. Name tiger or p5, say.")
    writer, beams = decider.writer, min(decider.beams, len(decider.writer.trie.rows))
    histories = sorted(filter(writer.can_read, replayer.cases.histories), key=len)
    if not histories:
        raise InputError(f"{model.variant} knows no item of these users. Train it again.")
    reference = Reference(writer)
    everything = Allowed(np.ones(len(catalog), bool), Query(histories[0]).exclude)

    def ours(batch: Sequence[Rows]) -> list[Ranking]:
        return writer.write(batch, [everything] * len(batch), beams)

    ours(histories[:2]), reference.write(histories[:2], beams)  # the first calls warm up
    seconds, pairs = np.zeros(2), list[tuple[Ranking, Ranking]]()
    for start in range(0, len(histories), _BATCH):
        batch = histories[start : start + _BATCH]
        found, our_time = _timed(ours, batch)
        generated, their_time = _timed(reference.write, batch, beams)
        seconds += our_time, their_time
        pairs += zip(found, generated, strict=True)
        advance(len(batch))
    return DecodingResult(
        **replayer.study_of(model.variant, model.model_version, len(pairs)),
        beams=beams,
        ours_ms=1000 * seconds[0] / len(pairs),
        generate_ms=1000 * seconds[1] / len(pairs),
        same_list=float(np.mean([_same(*pair) for pair in pairs])),
        largest_gap=max(float(np.abs(a.scores - b.scores).max()) for a, b in pairs),
    )


def _timed(work: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


def _same(ours: Ranking, theirs: Ranking) -> bool:
    scores = dict(zip(theirs.rows.tolist(), theirs.scores.tolist(), strict=True))
    in_our_order = [scores.get(row, theirs.scores[-1]) for row in ours.rows.tolist()]
    return bool(np.abs(np.array([in_our_order, theirs.scores]) - ours.scores).max() <= _TIE)
