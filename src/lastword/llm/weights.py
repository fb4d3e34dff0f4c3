"""Loads a causal model in the precision and layout that run best here, and adds adapters to it."""

import copy
from pathlib import Path
from typing import Any, Literal

import torch

from lastword.llm.spans import attention
from lastword.nn.linear import FrozenLinear, compact_type, freeze_linears
from lastword.nn.precision import has_quick_bfloat16
from lastword.nn.pretrained import (
    load_causal,
    load_config,
    quiet_transformers,
    with_first_layers,
)
from lastword.nn.threads import best_device

Precision = Literal["auto", "float32"]

_ATTENTION = "lastword-spans"


def number_type(precision: Precision) -> torch.dtype:
    """16 bits are much quicker where the processor has them, and slow elsewhere."""
    if best_device().type == "cuda":
        native = has_quick_bfloat16(best_device())
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native and precision == "auto" else torch.float32


def for_tuning(folder: Path, kind: torch.dtype) -> Any:
    quiet_transformers().AttentionInterface.register(_ATTENTION, attention)
    model = load_causal(folder, dtype=kind, attn_implementation=_ATTENTION)
    return model.to(best_device()).requires_grad_(False)


def answering_type(precision: Precision) -> torch.dtype:
    kind = number_type(precision)
    return compact_type() if precision == "auto" and kind == torch.float32 else kind


def ranking_type(precision: Precision) -> torch.dtype:
    """With AMX, bfloat16 rounds by the batch's shape, so others' requests would move a list."""
    has_amx = getattr(torch.cpu, "_is_amx_tile_supported", bool)()
    steadied = precision == "auto" and has_amx and best_device().type == "cpu"
    return compact_type() if steadied else answering_type(precision)


def for_answering(folder: Path, kind: torch.dtype) -> Any:
    wide = torch.bfloat16 if kind == torch.bfloat16 else torch.float32
    model = for_tuning(folder, wide)
    # Logits in bfloat16 are so coarse that labels would tie.
    head_kind = compact_type() if kind == torch.bfloat16 else kind
    model.set_output_embeddings(FrozenLinear(model.get_output_embeddings(), head_kind))
    freeze_linears(model.base_model, kind)
    return model


def token_table(folder: Path) -> Any:
    """The input embeddings, without the cost of the layers."""
    config = with_first_layers(load_config(folder), 1)
    model = load_causal(folder, dtype=torch.float32, config=config)
    return model.get_input_embeddings().requires_grad_(False)


def with_adapter(model: Any, adapter: Path) -> Any:
    """A second set of modules over the same weights, so adapters share a base but no state."""
    from peft import PeftModel

    shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    view = copy.deepcopy(model, shared)
    PeftModel.from_pretrained(view, adapter, torch_device=str(best_device()))  # changes `view`
    return view.eval()
