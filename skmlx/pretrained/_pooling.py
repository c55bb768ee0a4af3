"""From the vectors of a text's tokens to one vector, as sentence-transformers defines it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Each takes an array of shape (n_tokens, width), and the tokens' positions, counted from 1.
POOLINGS: dict[str, Callable[[np.ndarray, range], np.ndarray]] = {
    "cls": lambda tokens, _: tokens[0],
    "max": lambda tokens, _: tokens.max(axis=0),
    "mean": lambda tokens, _: tokens.sum(axis=0) / len(tokens),
    "mean_sqrt_len_tokens": lambda tokens, _: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens, positions: np.average(tokens, axis=0, weights=positions),
    "lasttoken": lambda tokens, _: tokens[-1],
}

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Identity": lambda values: values,
    "ReLU": lambda values: np.maximum(values, 0),
    "Tanh": np.tanh,
}


@dataclass(eq=False)
class Dense:
    """A layer after the pooling. `weight` has shape (n_outputs, n_inputs)."""

    weight: np.ndarray
    bias: np.ndarray
    activation: str

    def apply(self, vector: np.ndarray) -> np.ndarray:
        return ACTIVATIONS[self.activation](self.weight @ vector + self.bias)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale float32 rows to length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)
