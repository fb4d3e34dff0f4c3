"""A pretrained model that reads a query with an item's text, in this process or on vLLM."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import logit

from lastword.core.arrays import Floats
from lastword.llm.endpoint import Endpoint
from lastword.llm.weights import answering_type
from lastword.nn.linear import freeze_linears
from lastword.nn.pretrained import load_config, load_tokenizer, quiet_transformers
from lastword.nn.threads import best_device

_PAIRS_A_PASS = 8
_READ_THEIR_FIRST_TOKEN = ("bert", "roberta", "xlm-roberta")
"""So the last layer need not finish the others."""


def load_classifier(folder: Path, pretrained: bool = True) -> Any:
    kind = quiet_transformers().AutoModelForSequenceClassification
    if not pretrained:
        with torch.random.fork_rng():
            torch.manual_seed(0)
            config = load_config(folder)
            return kind.from_config(config, dtype=torch.float32, trust_remote_code=False).eval()
    local = {"local_files_only": True, "trust_remote_code": False, "use_safetensors": True}
    model, found = kind.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, **local
    )
    if found["missing_keys"] or model.config.num_labels != 1:
        raise ValueError("it is no cross-encoder, which gives one score for a pair of texts")
    return model.eval()


class LocalCrossEncoder:
    def __init__(self, folder: Path, most_tokens: int, pretrained: bool = True) -> None:
        self._tokenizer, self._most_tokens = load_tokenizer(folder), most_tokens
        self._model = load_classifier(folder, pretrained).to(best_device())
        # Only the layers' products run in 16 bits. Scores in 16 bits would tie.
        freeze_linears(self._model.base_model, answering_type("auto"))
        if self._model.config.model_type in _READ_THEIR_FIRST_TOKEN:
            last = self._model.base_model.encoder.layer[-1].attention.output
            last.register_forward_pre_hook(lambda _, inputs: tuple(each[:, :1] for each in inputs))
        for parent in self._model.children():
            if parent is not self._model.base_model:
                parent.register_forward_pre_hook(lambda _, inputs: inputs[0].float())

    @torch.inference_mode()
    def logits(self, query: str, texts: Sequence[str]) -> tuple[Floats, int]:
        """With the tokens read. A pass holds one query, so no other request changes its scores."""
        order = np.argsort([len(text) for text in texts], kind="stable")
        scores, read = np.empty(len(texts), np.float32), 0
        for places in np.array_split(order, -(-len(texts) // _PAIRS_A_PASS)):
            tokens = self._tokenizer(
                [query] * len(places),
                [texts[place] for place in places],
                padding=True,
                truncation=True,
                max_length=self._most_tokens,
                split_special_tokens=True,
                return_tensors="pt",
            ).to(best_device())
            scores[places] = self._model(**tokens).logits[:, 0].float().cpu().numpy()
            read += int(tokens["attention_mask"].sum())
        return scores, read


class RemoteCrossEncoder:
    """vLLM's `/v1/rerank`, which answers with probabilities."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint, self._model = endpoint, model

    def logits(self, query: str, texts: Sequence[str]) -> tuple[Floats, int]:
        asked = {"model": self._model, "query": query, "documents": list(texts)}
        response = self._endpoint.call("rerank", asked)
        with self._endpoint.reading():
            body = response.json()
            chances = {each["index"]: each["relevance_score"] for each in body["results"]}
            scores = logit(np.clip([chances[place] for place in range(len(texts))], 1e-6, 1 - 1e-6))
            return scores.astype(np.float32), int((body.get("usage") or {}).get("total_tokens", 0))
