"""The description from which a Keras model can be built, now or in another process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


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
