"""A Llama-style model in plain PyTorch modules, built from a shardline model object."""

import torch
import torch.distributed._functional_collectives as collectives
from torch import nn
from torch.nn.functional import silu
from torch.utils.checkpoint import checkpoint


def rotate(x):
    seq, width = x.shape[-2:]
    angles = torch.arange(seq)[:, None] * 1e4 ** (-torch.arange(0, width, 2) / width)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    first, second = x.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1)


class Attention(nn.Module):
    """Writes its scores, so that the FLOP counter sees both products."""

    def __init__(self, spec):
        super().__init__()
        hidden = spec["hidden"]
        self.head_dim = hidden // spec["heads"]
        self.group = spec["heads"] // spec["kv_heads"]
        self.q = nn.Linear(hidden, hidden, bias=False)
        self.k = nn.Linear(hidden, hidden // self.group, bias=False)
        self.v = nn.Linear(hidden, hidden // self.group, bias=False)
        self.out = nn.Linear(hidden, hidden, bias=False)

    def forward(self, x):
        q, k, v = (f(x).unflatten(-1, (-1, self.head_dim)).transpose(1, 2) for f in (self.q, self.k, self.v))
        k, v = (t.repeat_interleave(self.group, dim=1) for t in (rotate(k), v))
        scores = rotate(q) @ k.mT * self.head_dim**-0.5
        future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
        shares = scores.masked_fill(future, -torch.inf).softmax(-1)
        return self.out((shares @ v).transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, hidden, width):
        super().__init__()
        self.gate = nn.Linear(hidden, width, bias=False)
        self.up = nn.Linear(hidden, width, bias=False)
        self.down = nn.Linear(width, hidden, bias=False)

    def forward(self, x, scale=None):
        inner = silu(self.gate(x)) * self.up(x)
        return self.down(inner if scale is None else (inner * scale).to(inner.dtype))


class LocalExperts(nn.Module):
    def __init__(self, count, hidden, width):
        super().__init__()
        self.mlps = nn.ModuleList(Mlp(hidden, width) for _ in range(count))

    def forward(self, rows, weights):
        """Both arguments are indexed by sender, expert and row."""
        return torch.stack([mlp(rows[:, i], weights[:, i]) for i, mlp in enumerate(self.mlps)], dim=1)


class MixtureOfExperts(nn.Module):
    """Deals tokens to the experts in turn. As in Megatron, each row's fp32 weight travels to its expert."""

    def __init__(self, spec, group):
        super().__init__()
        moe = spec["moe"]
        self.group, self.top_k = group, moe["top_k"]
        self.router = nn.Linear(spec["hidden"], moe["experts"], bias=False)
        self.experts = LocalExperts(moe["experts"] // group.size(), spec["hidden"], moe["expert_ffn"])

    def exchange(self, rows):
        moved = collectives.all_to_all_single_autograd(rows.contiguous(), None, None, self.group)
        return collectives.wait_tensor(moved)

    def forward(self, x):
        tokens = x.flatten(0, 1)
        slots = torch.arange(len(tokens) * self.top_k)
        expert, order = (slots % self.router.out_features).sort(stable=True)
        token = order // self.top_k
        weights = self.router(tokens).float().softmax(-1)[token, expert, None]
        by_sender = (self.group.size(), len(self.experts.mlps), -1)
        arrived = (self.exchange(t).unflatten(0, by_sender) for t in (tokens[token], weights))
        results = self.exchange(self.experts(*arrived).flatten(0, 2))
        return torch.zeros_like(tokens).index_add(0, token, results).view_as(x)


class Layer(nn.Module):
    def __init__(self, spec, recomputed, expert_group):
        super().__init__()
        self.recomputed = recomputed
        self.attention_norm = nn.RMSNorm(spec["hidden"])
        self.attention = Attention(spec)
        self.mlp_norm = nn.RMSNorm(spec["hidden"])
        self.mlp = MixtureOfExperts(spec, expert_group) if "moe" in spec else Mlp(spec["hidden"], spec["ffn"])

    def body(self, x):
        x = x + self.attention(self.attention_norm(x))
        return x + self.mlp(self.mlp_norm(x))

    def forward(self, x):
        return checkpoint(self.body, x, use_reentrant=False) if self.recomputed else self.body(x)


class Chunk(nn.Module):
    """Piece `index` of the model cut into `count` equal pieces."""

    def __init__(self, spec, index, count, recomputed, expert_group):
        super().__init__()
        last = index == count - 1
        self.embedding = nn.Embedding(spec["vocab"], spec["hidden"]) if index == 0 else None
        self.layers = nn.ModuleList(Layer(spec, recomputed, expert_group) for _ in range(spec["layers"] // count))
        self.norm = nn.RMSNorm(spec["hidden"]) if last else None
        self.head = nn.Linear(spec["hidden"], spec["vocab"], bias=False) if last else None

    def forward(self, x):
        if self.embedding:
            x = self.embedding(x)
        for layer in self.layers:
            x = layer(x)
        return self.head(self.norm(x)) if self.head else x
