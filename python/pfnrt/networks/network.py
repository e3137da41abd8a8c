"""What every architecture offers. It knows nothing of recipes."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from pfnrt.networks.layers import Linear

Context = dict[str, Tensor]  # by the names that the ONNX graphs use; the first axis is the members


def cache_names(blocks: int, prefix: str = "") -> list[str]:
    return [f"{prefix}{part}.{index}" for index in range(blocks) for part in ("keys", "values")]


class Network(nn.Module):
    """Rows are (members, rows, inputs). Test rows attend to the n training rows only."""

    architecture: str
    sizes: Any  # a dataclass, whose fields the weights file holds in their order
    context_names: list[str]
    head: nn.Module
    readout: Linear

    def context_parts(self, rows: Tensor) -> Iterator[Tensor]:
        """In the order of `context_names`, and one at a time so that an engine can move each."""
        raise NotImplementedError

    def last_vectors(self, rows: Tensor, context: Context) -> Tensor:
        """Each test row's last vector."""
        raise NotImplementedError

    def encode(self, rows: Tensor) -> Context:
        return dict(zip(self.context_names, self.context_parts(rows), strict=True))

    def outputs(self, vectors: Tensor, context: Context) -> Tensor:
        return self.readout(self.head(vectors, with_gelu=True))

    def outputs_and_vectors(self, rows: Tensor, context: Context) -> dict[str, Tensor]:
        vectors = self.last_vectors(rows, context)
        return {"outputs": self.outputs(vectors, context), "vectors": vectors}

    def query(self, rows: Tensor, context: Context) -> Tensor:
        return self.outputs_and_vectors(rows, context)["outputs"]

    def forward(self, training_rows: Tensor, test_rows: Tensor) -> Tensor:
        return self.query(test_rows, self.encode(training_rows))

    def stored_tensors(self) -> dict[str, Tensor]:
        """Views, as the weights file holds them: a linear map's weight is (inputs, outputs)."""
        return {
            name: tensor.T if name.endswith(".weight") and tensor.ndim == 2 else tensor
            for name, tensor in self.state_dict().items()
        }
