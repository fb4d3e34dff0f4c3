"""Turns item texts into vectors."""

import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lastword.core.arrays import Floats, unit_length
from lastword.nn.pretrained import load_pretrained
from lastword.nn.threads import best_device

WORD_HASHING = "word-hashing"
"""The name of the encoder that needs no pretrained model."""
_HASH_BUCKETS = 1024
_MOST_TOKENS = 64
_BATCH = 32


class SentenceEncoder:
    """With no folder, it hashes words."""

    def __init__(self, folder: Path | None) -> None:
        self._model: Any = None
        if folder:
            self._tokenizer, model = load_pretrained(folder)
            self._model = model.to(best_device())
        self._width = self._encode_batch(["warm up"]).shape[1]

    def encode(self, texts: Sequence[str], done: Callable[[int], None] | None = None) -> Floats:
        """Unit vectors, and zeros for empty texts. `done` hears how many are finished."""
        vectors = np.zeros((len(texts), self._width), np.float32)
        # Texts of a like length share a batch, which saves padding.
        places = sorted((p for p, text in enumerate(texts) if text), key=lambda p: len(texts[p]))
        for start in range(0, len(places), _BATCH):
            batch = places[start : start + _BATCH]
            vectors[batch] = unit_length(self._encode_batch([texts[place] for place in batch]))
            if done:
                done(start + len(batch))
        return vectors

    def pooled(self, texts: list[str]) -> torch.Tensor:
        tokens = self._tokenizer(
            texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
        ).to(self._model.device)
        states = self._model(**tokens).last_hidden_state
        return (states * tokens["attention_mask"].unsqueeze(-1)).sum(1)

    def last_layers(self, count: int) -> torch.nn.ModuleList:
        """For tuning. All else is frozen."""
        modules = self._model.requires_grad_(False).modules()
        layers = next(each for each in modules if isinstance(each, torch.nn.ModuleList))
        return torch.nn.ModuleList(list(layers)[-count:]).requires_grad_()

    def save(self, part: Path) -> None:
        self._tokenizer.save_pretrained(part / "model")
        self._model.save_pretrained(part / "model")

    @torch.inference_mode()
    def _encode_batch(self, texts: list[str]) -> Floats:
        if self._model is None:
            return np.stack([_hashed_words(text) for text in texts])
        return self.pooled(texts).cpu().numpy()


def _hashed_words(text: str) -> Floats:
    vector = np.zeros(_HASH_BUCKETS, np.float32)
    for word in set(re.findall(r"\w+", text.casefold())):
        code = zlib.crc32(word.encode())
        vector[code % _HASH_BUCKETS] += 1 if code >> 31 else -1
    return vector
