"""The transformer blocks that the architectures share. Tokens are (batch, tokens, width).

With Triton kernels plugged in, a block may overwrite the tokens that it is given.
"""

from torch import Tensor, nn

from pfnrt.networks.layers import Attention, Linear, Norm, log_count, rotate

SCALE_HIDDEN = 64  # the width of the two small networks that scale queries


class Block(nn.Module):
    """Pre-norm attention to given keys and values, then a feed-forward step."""

    def __init__(self, width: int, heads: int, hidden: int, rms: int = False) -> None:
        """With RMS norms, each head's queries and keys get one too."""
        super().__init__()
        self.attention = Attention(heads)
        self.norm1, self.norm2 = Norm(width, rms=rms), Norm(width, rms=rms)
        self.query, self.key = Linear(width, width), Linear(width, width)
        self.value, self.output = Linear(width, width), Linear(width, width)
        self.expand, self.contract = Linear(width, hidden), Linear(hidden, width)
        self.query_norm = Norm(width // heads, rms=True) if rms else None
        self.key_norm = Norm(width // heads, rms=True) if rms else None

    def each_head(self, norm: Norm | None, tokens: Tensor) -> Tensor:
        return norm(tokens.unflatten(2, (self.attention.heads, -1))).flatten(2) if norm else tokens

    def attention_inputs(self, tokens: Tensor) -> Tensor:
        return self.norm1(tokens)

    def keys_and_values(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.attention_inputs(tokens)
        return self.each_head(self.key_norm, self.key(inputs)), self.value(inputs)

    def queries(self, tokens: Tensor, keys: Tensor) -> Tensor:
        return self.each_head(self.query_norm, self.query(self.attention_inputs(tokens)))

    def feed_forward(self, tokens: Tensor) -> Tensor:
        return self.contract(self.expand(tokens, with_gelu=True))

    def finish(self, tokens: Tensor, mixed: Tensor) -> Tensor:
        """All that follows the attention."""
        tokens = tokens + self.output(mixed)
        return tokens + self.feed_forward(self.norm2(tokens))

    def forward(self, tokens: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return self.finish(tokens, self.attention(self.queries(tokens, keys), keys, values))


class PostNormBlock(Block):
    """Each norm follows a residual addition."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__(width, heads, hidden)
        # The order of the tensors decides the weights file's hash, by which linked fits find it.
        for name in ("norm1", "expand", "contract", "norm2"):
            self._modules[name] = self._modules.pop(name)

    def attention_inputs(self, tokens: Tensor) -> Tensor:
        return tokens

    def finish(self, tokens: Tensor, mixed: Tensor) -> Tensor:
        tokens = self.norm1(tokens, self.output(mixed))
        return self.norm2(tokens, self.feed_forward(tokens))


class Scaling(nn.Module):
    """Queries grow with the n keys, so that attention does not fade over a long context."""

    attention: Attention

    def add_scaling(self, width: int, gated: int, keep_float32: bool = False) -> None:
        self.length_in = Linear(1, SCALE_HIDDEN, keep_float32=True)
        self.length_out = Linear(SCALE_HIDDEN, width, keep_float32=True)
        self.gated = gated
        if gated:
            self.gate_in = Linear(width // self.attention.heads, SCALE_HIDDEN, keep_float32)
            self.gate_out = Linear(SCALE_HIDDEN, width // self.attention.heads, keep_float32)

    def scales(self, keys: Tensor) -> Tensor:
        return self.length_out(self.length_in(log_count(keys), with_gelu=True))

    def apply_gate(self, queries: Tensor, scales: Tensor) -> Tensor:
        by_head = queries.unflatten(2, (self.attention.heads, -1))
        gates = self.gate_out(self.gate_in(by_head, with_gelu=True)).tanh()
        return (by_head * (1.0 + gates)).flatten(2) * scales

    def scaled(self, queries: Tensor, keys: Tensor) -> Tensor:
        scales = self.scales(keys)
        return self.apply_gate(queries, scales) if self.gated else queries * scales


class ScaledBlock(Block, Scaling):
    def __init__(self, width: int, heads: int, hidden: int, rms: int, gated: int) -> None:
        super().__init__(width, heads, hidden, rms)
        self.add_scaling(width, gated)
        self.one_head = Attention(1)

    def queries(self, tokens: Tensor, keys: Tensor) -> Tensor:
        return self.scaled(super().queries(tokens, keys), keys)

    def with_one_key_head(self, tokens: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """The query heads become so many more rows, which read the keys and values once."""
        heads = self.attention.heads
        queries = self.queries(tokens, keys).unflatten(2, (heads, -1)).flatten(1, 2)
        mixed = self.one_head(queries, keys, values)
        return self.finish(tokens, mixed.unflatten(1, (-1, heads)).flatten(2))


class InducingBlock(Block):
    """A column's cells attend to its few inducing vectors. Only its kernels differ from Block's."""


class RotaryBlock(Block):
    """A row's tokens attend to each other, with rotary positions."""

    def across(self, tokens: Tensor, cos: Tensor, sin: Tensor, kept: int | None) -> Tensor:
        """Only the first `kept` tokens go on, or all of them for None."""
        normed = self.norm1(tokens)
        keys = self.each_head(self.key_norm, rotate(self.key(normed), cos, sin))
        values = self.value(normed)
        queries = self.each_head(self.query_norm, rotate(self.query(normed[:, :kept]), cos, sin))
        return self.finish(tokens[:, :kept], self.attention(queries, keys, values))
