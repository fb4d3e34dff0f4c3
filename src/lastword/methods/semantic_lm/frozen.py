"""A trained language model over semantic ids, arranged to score candidates quickly."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lastword.core.arrays import Floats, Mask, Rows
from lastword.methods.semantic_lm.network import COUNTERS, SemanticLmNetwork
from lastword.nn.frozen import frozen
from lastword.nn.threads import on_device


class FrozenLm:
    """All views run as one, and candidates with the same first token share its sequel."""

    def __init__(self, network: SemanticLmNetwork) -> None:
        weights = [decoder.state_dict() for decoder in network.decoders]
        stacked = {name: torch.stack([view[name] for view in weights]) for name in weights[0]}

        def linear(name: str) -> tuple[Tensor, Tensor]:
            return stacked[f"{name}.bias"][:, None], stacked[f"{name}.weight"].mT.contiguous()

        levels = sum(name.startswith("given.") for name in stacked)
        self._last_states = frozen(network.reader)
        self._embeddings = network.tokens.weight
        self._first_token = network.first_token.cpu().numpy()
        self._project = linear("project")
        self._logits = [linear(f"logits.{level}") for level in range(levels + 1)]
        self._given = [stacked[f"given.{level}.weight"].flatten(0, 1) for level in range(levels)]
        self._codes = stacked["given.0.weight"].shape[1]
        self._views = np.arange(len(weights))[:, None]

    def read(self, ids: Rows, lengths: Rows, blank: Mask) -> Tensor:
        """A state for each window of these items, which stand end to end."""
        tokens = _capped(ids).reshape(len(ids), -1) + self._first_token
        inputs = functional.embedding_bag(on_device(tokens), self._embeddings, mode="sum")
        if blank.any():
            inputs[on_device(blank)] = 0
        return self._last_states(inputs, lengths)

    def log_probabilities(self, states: Tensor, ids: Rows, owners: Rows) -> Floats:
        """Of ids (candidates by views by tokens), token by token, as the views' mean.

        `owners` says after which of the states each candidate comes.
        """
        tokens, views = _capped(ids).T, self._views  # tokens by views by candidates
        states, count = states.expand(len(views), -1, -1), states.shape[0]
        scores = [self._chances(0, states, owners, tokens[0])]

        prefixes, places = _shared(owners * self._codes + tokens[0], count * self._codes)
        context = self._lines(
            _affine(self._project, states), views * count + prefixes // self._codes
        )
        context += self._lines(self._given[0], views * self._codes + prefixes % self._codes)
        scores.append(self._chances(1, functional.gelu(context), places, tokens[1]))

        if len(self._given) > 1:
            context = self._lines(context, views * prefixes.shape[1] + places)
        for level, given in enumerate(self._given[1:], start=2):
            context += self._lines(given, views * self._codes + tokens[level - 1])
            inputs, places = functional.gelu(context), np.arange(len(ids))
            scores.append(self._chances(level, inputs, places, tokens[level]))
        return np.stack(scores, axis=-1).mean(axis=0)

    def _chances(self, level: int, inputs: Tensor, places: Rows, tokens: Rows) -> Floats:
        chances = _affine(self._logits[level], inputs).log_softmax(-1).cpu().numpy()
        return chances[self._views, places, tokens]

    def _lines(self, table: Tensor, places: Rows) -> Tensor:
        return functional.embedding(on_device(places), table.view(-1, table.shape[-1]))


def _shared(keys: Rows, size: int) -> tuple[Rows, Rows]:
    """Each view's distinct keys, padded to one length, and each key's place among them."""
    views, present = np.arange(len(keys))[:, None], np.zeros((len(keys), size), bool)
    present[views, keys] = True
    places = present.cumsum(axis=1)[views, keys] - 1
    distinct = np.zeros((len(keys), places.max() + 1), np.int64)
    distinct[views, places] = keys
    return distinct, places


def _affine(layer: tuple[Tensor, Tensor], inputs: Tensor) -> Tensor:
    return torch.baddbmm(layer[0], inputs, layer[1])


def _capped(ids: Rows) -> Rows:
    ids = ids.astype(np.int64)
    np.minimum(ids[..., -1], COUNTERS - 1, out=ids[..., -1])
    return ids
