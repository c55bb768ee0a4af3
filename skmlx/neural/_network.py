"""A fitted network as plain data, and its predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix
from skmlx._kernels.product import affine, sigmoid
from skmlx.neural._architecture import Architecture
from skmlx.neural._scaling import Scaling

_ACTIVATIONS: dict[Any, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda values: np.maximum(values, 0, out=values),
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "linear": np.asarray,
}
# Beside the networks, not in them: these cannot be stored, and predicting changes no attribute.
_MODELS: WeakKeyDictionary["Network", Any] = WeakKeyDictionary()
_GRAPHS: WeakKeyDictionary["Network", Any] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Network:
    """An architecture and the values of its Keras variables, the output kernel and bias last.

    The rest lets training go on: `counts` is the weight of the cells seen on and off, by column,
    and `optimizer_state` is filed under the optimizer's class. At first `variables` is empty.
    """

    architecture: Architecture
    scaling: Scaling | None
    variables: list[np.ndarray]
    counts: np.ndarray
    seed: int
    optimizer_state: dict[str, list[np.ndarray]]

    @property
    def runs_in_numpy(self) -> bool:
        return self.architecture.kind == "dense" and self.architecture.activation in _ACTIVATIONS

    @property
    def row_cells(self) -> int:
        """About how many numbers the widest layer holds for one row."""
        architecture = self.architecture
        width = max(values.shape[-1] for values in self.variables if values.ndim)
        positions = 1 if self.runs_in_numpy else math.prod(architecture.input_shape)
        if architecture.kind == "dense":
            return max(width, positions)
        return max(positions * min(width, 256), architecture.n_outputs)

    def model(self) -> Any:
        if self not in _MODELS:
            _MODELS.setdefault(self, self._rebuild(self.scaling).model)
        return _MODELS[self]

    def logits(self, X: Matrix) -> np.ndarray:
        """Return the output layer before its activation, for one batch of rows."""
        X = X if self.scaling is None else self.scaling.apply(X)
        with np.errstate(over="ignore", invalid="ignore"):
            hidden = self._numpy_hidden(X) if self.runs_in_numpy else self._keras_hidden(X)
            logits = _affine(hidden, *self.variables[-2:])
        if not np.isfinite(logits).all():
            raise ValueError(
                "The network overflows on these rows: X holds values far beyond those it was "
                "trained on. Check their units."
            )
        return logits

    def _numpy_hidden(self, hidden: Matrix) -> Matrix:
        # Dense layers are a few products, which need neither TensorFlow's import nor its calls.
        # The variables that are not floats are the seeds of dropout.
        weights = [values for values in self.variables[:-2] if values.dtype.kind == "f"]
        for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
            hidden = _ACTIVATIONS[self.architecture.activation](_affine(hidden, kernel, bias))
        return hidden

    def _keras_hidden(self, X: Any) -> np.ndarray:
        from skmlx.neural._layers import trace_hidden

        if self not in _GRAPHS:
            _GRAPHS[self] = trace_hidden(self._rebuild(None), self.architecture)
        return _GRAPHS[self]((X.toarray() if sparse.issparse(X) else X).astype(np.float32))

    def _rebuild(self, scaling: Scaling | None) -> Any:
        from skmlx.neural._layers import assign, build

        built = build(self.architecture, scaling)
        assign(built.model.variables, self.variables)
        return built


def _affine(inputs: Matrix, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return affine(inputs, kernel, bias).astype(inputs.dtype, copy=False)
