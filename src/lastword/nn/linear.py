"""Linear layers for answering. A few tokens take as long as reading the weights does."""

from typing import Any

import torch
from torch import Tensor, nn

from lastword.nn.threads import best_device


def compact_type() -> torch.dtype:
    """On x86, weights in 16 bits and all arithmetic in 32: twice as quick, and nearly exact."""
    has_kernels = "fbgemm" in torch.backends.quantized.supported_engines
    return torch.float16 if has_kernels and best_device().type == "cpu" else torch.float32


def freeze_linears(model: nn.Module, kind: torch.dtype) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, FrozenLinear(child, kind))


class FrozenLinear(nn.Linear):
    """On a CPU its weights are laid out for the kernel once, not at every call."""

    def __init__(self, layer: nn.Linear, kind: torch.dtype) -> None:
        super().__init__(layer.in_features, layer.out_features, bias=False, device="meta")
        self._is_compact = kind == torch.float16
        kind = torch.float32 if self._is_compact else kind
        weight = layer.weight.detach().to(kind)
        self._offset = None if layer.bias is None else layer.bias.detach().to(kind)
        self._packed: Any = None
        if self._is_compact:
            # The kernel's packing clamps its argument in place.
            self._packed = torch.ops.quantized.linear_prepack_fp16(weight.clone(), self._offset)
        elif weight.device.type == "cpu" and torch.backends.mkldnn.is_available():
            self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
        kept = weight if self._packed is None else weight.new_empty(0, 0)
        self.weight = nn.Parameter(kept, requires_grad=False)
        self._kind = kind

    def forward(self, input: Tensor) -> Tensor:
        input = input.to(self._kind)
        if self._packed is None:
            return nn.functional.linear(input, self.weight, self._offset)
        if self._is_compact:
            return torch.ops.quantized.linear_dynamic_fp16(input, self._packed)
        return torch.ops.mkldnn._linear_pointwise(input, self._packed, self._offset, "none", [], "")

    def __deepcopy__(self, memo: Any) -> "FrozenLinear":
        return self
