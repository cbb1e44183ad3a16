"""A Llama-style decoder with a symbolic sequence length and its weights as parameters.

The standard workload for speed figures: 12 layers (619 bindings) is the usual size and
120 layers (6,127 bindings) is ten times that. It needs neither PyTorch nor a download.
"""

import tvm
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn import op


def rotate(x: nn.Tensor, cos: nn.Tensor, sin: nn.Tensor) -> nn.Tensor:
    low, high = op.split(x, 2, -1)
    return x * cos + op.concat([op.negative(high), low], -1) * sin


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        self.heads = heads
        self.attention_norm = nn.RMSNorm(width, -1, bias=False)
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.merge = nn.Linear(width, width, bias=False)
        self.mlp_norm = nn.RMSNorm(width, -1, bias=False)
        self.gate_up = nn.Linear(width, 2 * hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: nn.Tensor, cos: nn.Tensor, sin: nn.Tensor, mask: nn.Tensor) -> nn.Tensor:
        batch, seq, width = x.shape
        head_width = width // self.heads
        normed = self.attention_norm(x)
        q, k, v = (
            op.permute_dims(op.reshape(f(normed), (batch, seq, self.heads, head_width)), [0, 2, 1, 3])
            for f in (self.query, self.key, self.value)
        )
        scores = op.matmul(rotate(q, cos, sin), op.permute_dims(rotate(k, cos, sin), [0, 1, 3, 2]))
        mixed = op.matmul(op.softmax(scores * head_width**-0.5 + mask, -1), v)
        x = x + self.merge(op.reshape(op.permute_dims(mixed, [0, 2, 1, 3]), (batch, seq, width)))
        gate, up = op.split(self.gate_up(self.mlp_norm(x)), 2, -1)
        return x + self.down(op.silu(gate) * up)


class Decoder(nn.Module):
    def __init__(self, layers: int, width: int, heads: int, hidden: int, vocab: int) -> None:
        self.embed = nn.Embedding(vocab, width)
        self.layers = nn.ModuleList([Layer(width, heads, hidden) for _ in range(layers)])
        self.norm = nn.RMSNorm(width, -1, bias=False)
        self.head = nn.Linear(width, vocab, bias=False)

    def main(self, ids: nn.Tensor, cos: nn.Tensor, sin: nn.Tensor, mask: nn.Tensor) -> nn.Tensor:
        x = self.embed(ids)
        for layer in self.layers:
            x = layer(x, cos, sin, mask)
        return self.head(self.norm(x))


def decoder(
    layers: int = 12, width: int = 576, heads: int = 9, hidden: int = 1536, vocab: int = 49152
) -> tvm.IRModule:
    angles = nn.spec.Tensor(["seq", width // heads], "float32")
    inputs = {
        "ids": nn.spec.Tensor([1, "seq"], "int32"),
        "cos": angles,
        "sin": angles,
        "mask": nn.spec.Tensor(["seq", "seq"], "float32"),
    }
    return Decoder(layers, width, heads, hidden, vocab).export_tvm({"main": inputs})[0]
