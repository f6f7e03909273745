"""A few transformer layers in plain PyTorch, op for op as Hugging Face's Llama runs them."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .kernels import TYPES, random
from .timing import Call


class RmsNorm(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        wide = x.float()
        return self.scale * (wide * (wide.square().mean(-1, keepdim=True) + 1e-5).rsqrt()).to(x.dtype)


def rotated(x: Tensor, angles: tuple[Tensor, Tensor]) -> Tensor:
    low, high = x.chunk(2, dim=-1)
    return x * angles[0] + torch.cat((-high, low), dim=-1) * angles[1]


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self, model: dict[str, Any]) -> None:
        super().__init__()
        hidden, ffn, self.head_dim = model["hidden"], model["ffn"], model["head_dim"]
        queries, keys = model["heads"] * self.head_dim, model["kv_heads"] * self.head_dim
        self.norms = nn.ModuleList(
            (RmsNorm if model["norm"] == "rms" else nn.LayerNorm)(hidden) for _ in range(2)
        )
        self.qkv = nn.ModuleList(nn.Linear(hidden, width, bias=False) for width in (queries, keys, keys))
        self.out = nn.Linear(queries, hidden, bias=False)
        self.gate = nn.Linear(hidden, ffn, bias=False) if model["gated"] else None
        self.up = nn.Linear(hidden, ffn, bias=False)
        self.down = nn.Linear(ffn, hidden, bias=False)

    def attend(self, x: Tensor, angles: tuple[Tensor, Tensor]) -> Tensor:
        q, k, v = (project(x).unflatten(-1, (-1, self.head_dim)).transpose(1, 2) for project in self.qkv)
        q, k = rotated(q, angles), rotated(k, angles)
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return self.out(mixed.transpose(1, 2).flatten(2))

    def feed_forward(self, x: Tensor) -> Tensor:
        if self.gate is None:
            return self.down(functional.gelu(self.up(x)))
        return self.down(functional.silu(self.gate(x)) * self.up(x))

    def forward(self, x: Tensor, angles: tuple[Tensor, Tensor]) -> Tensor:
        x = x + self.attend(self.norms[0](x), angles)
        return x + self.feed_forward(self.norms[1](x))


def forward_and_backward(layers: dict[str, Any], device: str) -> Call:
    """From the second call on, the weights' gradients exist and are added to."""
    model, dtype = layers["model"], layers["dtype"]
    with torch.device(device):
        stack = nn.ModuleList(Layer(model) for _ in range(model["layers"])).to(TYPES[dtype])
    phases = random(layers["seq"], model["head_dim"], dtype=dtype, device=device)
    angles = (phases.cos(), phases.sin())

    def run() -> None:
        x = random(
            layers["micro_batch"], layers["seq"], model["hidden"], dtype=dtype, device=device, grad=True
        )
        for layer in stack:
            x = layer(x, angles)
        x.backward(x.detach())

    return run
