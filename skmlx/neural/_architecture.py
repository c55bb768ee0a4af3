"""The description from which a Keras model can be built, now or in another process."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from skmlx._runtime.memory import check_memory


@dataclass(frozen=True)
class Architecture:
    """The layers of a network, without their weights.

    "dense" takes rows of numbers, "cnn" and "gru" take token numbers below `n_tokens`, and
    "custom" leaves everything below the output layer to the function `network`, which is called
    under the Keras `dtype_policy`.
    """

    kind: Literal["dense", "cnn", "gru", "custom"]
    input_shape: tuple[int, ...]
    n_outputs: int
    exclusive: bool
    layer_sizes: tuple[int, ...] = ()
    activation: str | dict[str, Any] | Callable[[Any], Any] = "relu"
    dropout: float = 0.0
    n_tokens: int = 0
    embedding_dim: int = 0
    kernel_size: int = 0
    network: Callable[[Any], Any] | None = None
    dtype_policy: str = "float32"

    @property
    def dense_shapes(self) -> list[tuple[int, ...]]:
        """The shapes of each kernel and its bias in a "dense" network."""
        kernels = pairwise([*self.input_shape, *self.layer_sizes, self.n_outputs])
        return [shape for kernel in kernels for shape in (kernel, kernel[1:])]

    @property
    def masked_sizes(self) -> tuple[int, ...]:
        """The sizes of the layers whose dropout masks are drawn by NumPy, not by Keras."""
        return self.layer_sizes if self.kind == "dense" and self.dropout else ()

    def dense_variables(self, weights: list[np.ndarray]) -> list[np.ndarray]:
        """List kernels and biases as Keras does, with a seed for each dropout layer."""
        variables = weights[:2]
        for at in range(2, len(weights), 2):
            if self.dropout:
                variables.append(np.array([at, 0]))
            variables += weights[at : at + 2]
        return variables

    def check_size(self) -> None:
        if self.kind == "custom":
            return
        first = self.embedding_dim or self.input_shape[0]
        widths = [self.n_tokens, first, *self.layer_sizes, self.n_outputs]
        n_weights = sum(inputs * outputs for inputs, outputs in pairwise(widths))
        # Each weight has a gradient, two moments, and copies for the best epoch and the result.
        check_memory(
            n_weights * 4 * 6,
            f"A network of {n_weights:,} weights",
            "Use smaller layers or fewer features, or LabelTreeClassifier for very many labels.",
        )
