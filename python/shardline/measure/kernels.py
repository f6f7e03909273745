"""Makes a call for each kernel that `shardline validate ops --json` lists."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .timing import Call, backward

Op = dict[str, Any]

TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "fp8": torch.float8_e4m3fn}


def random(*shape: int, dtype: str, device: str, grad: bool = False) -> Tensor:
    """Zeros would draw less power, and so run at a higher clock."""
    if dtype not in TYPES:
        raise NotImplementedError(f"no kernel in {dtype} is timed")
    drawn = TYPES["bf16" if dtype == "fp8" else dtype]
    return torch.randn(shape, dtype=drawn, device=device).to(TYPES[dtype]).requires_grad_(grad)


def operands(op: Op, device: str) -> tuple[Tensor, Tensor]:
    """A[batch,m,k] and B[batch,k,n], laid out as a linear layer has them. In fp8, k is always contiguous."""
    make = partial(random, op["batch"], dtype=op["dtype"], device=device)
    m, n, k = op["m"], op["n"], op["k"]
    layout = "forward" if op["dtype"] == "fp8" else op["layout"]
    a = make(k, m).mT if layout == "weight_gradient" else make(m, k)
    b = make(n, k).mT if layout == "forward" else make(k, n)
    return a, b


def product(op: Op, device: str) -> Call:
    a, b = operands(op, device)
    if op["dtype"] == "fp8":
        one = torch.ones((), device=device)
        pairs = list(zip(a, b, strict=True))
        return lambda: [torch._scaled_mm(x, y, one, one, out_dtype=torch.bfloat16) for x, y in pairs]
    return partial(torch.bmm, a, b) if op["batch"] > 1 else partial(torch.mm, a[0], b[0])


def attention(op: Op, device: str) -> Call:
    """Sets `portable` in the op where the GPU's own kernel cannot take it."""
    sizes = ((op["heads"], op["qk_dim"]), (op["kv_heads"], op["qk_dim"]), (op["kv_heads"], op["v_dim"]))
    q, k, v = (
        random(1, op["seq"], *size, dtype=op["dtype"], device=device, grad=True).transpose(1, 2)
        for size in sizes
    )
    grouped = op["kv_heads"] != op["heads"]
    if device == "cpu":
        backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]
    elif not op["portable"] and torch.backends.cuda.can_use_cudnn_attention(
        torch.backends.cuda.SDPAParams(q, k, v, None, 0.0, True, grouped)
    ):
        backends = [SDPBackend.CUDNN_ATTENTION]
    else:
        op["portable"] = True
        backends = [SDPBackend.FLASH_ATTENTION]

    def attend() -> Tensor:
        with sdpa_kernel(backends):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=grouped)

    return backward(attend(), q, k, v) if op["backward"] else attend


def norm(op: Op, device: str) -> Call:
    make = partial(random, dtype=op["dtype"], device=device, grad=True)
    x, scale = make(op["rows"], op["width"]), make(op["width"])
    forward = partial(
        functional.rms_norm if op["norm"] == "rms" else functional.layer_norm, x, [op["width"]], scale
    )
    return backward(forward(), x, scale) if op["backward"] else forward


def update(op: Op, device: str) -> Call:
    weights = random(op["parameters"], dtype="fp32", device=device, grad=True)
    weights.grad = torch.randn_like(weights)
    step: Call = torch.optim.AdamW([weights], fused=True).step
    return step


KERNELS: dict[str, Callable[[Op, str], Call]] = {
    "product": product,
    "attention": attention,
    "norm": norm,
    "update": update,
}
