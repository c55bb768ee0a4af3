"""A fitted network as plain data, and its predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from skmlx._data.features import Matrix, is_sparse
from skmlx._kernels.product import affine, sigmoid
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.neural._architecture import Architecture
from skmlx.neural._dense import dense_layer
from skmlx.neural._fork import check_not_forked
from skmlx.neural._recurrent import RecurrentLayers
from skmlx.preprocessing import Scaling

_ACTIVATIONS: dict[Any, Callable[[np.ndarray], np.ndarray]] = {
    "relu": np.asarray,  # the layer applies it
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "linear": np.asarray,
}
# Hidden outputs in blocks of this size stay in the last-level cache.
_BLOCK_CELLS, _LEAST_BLOCK_ROWS = 2**21, 256
# For more rows, the matrix products of TensorFlow run a GRU faster.
_FEW_ROWS = 3
# Beside the networks, not in them: these cannot be stored, and predicting changes no attribute.
_MODELS: WeakKeyDictionary["Network", Any] = WeakKeyDictionary()
_GRAPHS: WeakKeyDictionary["Network", Any] = WeakKeyDictionary()
_RECURRENT: WeakKeyDictionary["Network", RecurrentLayers] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Network:
    """An architecture and the values of its Keras variables, the output kernel and bias last.

    The rest lets training go on: `counts` is the weight of the cells seen on and off, by column,
    and `optimizer_state` is filed under the kind of optimizer. At first `variables` is empty.
    """

    architecture: Architecture
    scaling: Scaling | None
    variables: list[np.ndarray]
    counts: np.ndarray
    seed: int
    optimizer_state: dict[str, list[np.ndarray]]

    @property
    def runs_in_numpy(self) -> bool:
        name = self.architecture.activation
        return self.architecture.kind == "dense" and isinstance(name, str) and name in _ACTIVATIONS

    @property
    def row_cells(self) -> int:
        """About how many numbers the widest layer holds for one row."""
        architecture = self.architecture
        width = max(values.shape[-1] for values in self.variables if values.ndim)
        positions = 1 if self.runs_in_numpy else math.prod(architecture.input_shape)
        if architecture.kind == "dense":
            return max(width, positions)
        return max(positions * min(width, 256), architecture.n_outputs)

    def check_state(self) -> None:
        """Keras checks the shapes that it is given, but the product with sparse rows does not."""
        if not self.runs_in_numpy:
            return
        expected = self.architecture.dense_shapes
        if (found := [values.shape for values in float_variables(self.variables)]) != expected:
            raise ValueError(f"The network's weights have the shapes {found}, not {expected}.")

    def model(self) -> Any:
        check_not_forked()
        if self not in _MODELS:
            _MODELS.setdefault(self, self._rebuild(self.scaling).model)
        return _MODELS[self]

    def logits(self, X: Matrix) -> np.ndarray:
        """Return the output layer before its activation, for one batch of rows."""
        if not is_sparse(X) and len(X) > 1 and X.size > BATCH_CELLS:
            # Batches are sized for the widest layer, and a dense row may be wider.
            return np.vstack([self.logits(half) for half in np.array_split(X, 2)])
        if X.dtype.kind != "f" and self.architecture.kind == "dense":
            X = X.astype(np.float64)
        X = X if self.scaling is None else self.scaling.apply(X)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.runs_in_numpy:
                logits = self._dense_logits(X)
            else:
                hidden = self._hidden(X)
                logits = affine(hidden, *self.variables[-2:]).astype(hidden.dtype)
        if not np.isfinite(logits).all():
            raise ValueError(
                "The network overflows on these rows: X holds values far beyond those it was "
                "trained on. Check their units."
            )
        return logits

    def _dense_logits(self, X: Matrix) -> np.ndarray:
        # Dense layers are a few products, which need neither TensorFlow's import nor its calls.
        *hidden, last_kernel, last_bias = weights = float_variables(self.variables)
        n_rows, step = X.shape[0], max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // len(weights[1]))
        name = self.architecture.activation
        logits = np.empty((n_rows, self.architecture.n_outputs), X.dtype)
        for start in range(0, n_rows, step):
            values = X if n_rows <= step else X[start : start + step]
            for kernel, bias in zip(hidden[::2], hidden[1::2], strict=True):
                values = _ACTIVATIONS[name](dense_layer(values, kernel, bias, relu=name == "relu"))
            logits[start : start + step] = dense_layer(values, last_kernel, last_bias, relu=False)
        return logits

    def _hidden(self, X: Matrix) -> np.ndarray:
        """Return the input of the output layer."""
        design = self.architecture
        if design.kind == "gru" and X.shape[0] <= _FEW_ROWS:
            if self not in _RECURRENT:
                weights = float_variables(self.variables)[:-2]
                _RECURRENT[self] = RecurrentLayers(weights, design.input_shape[0])
            return np.array([_RECURRENT[self](sequence) for sequence in np.asarray(X)])
        check_not_forked()
        from skmlx.neural._layers import trace_hidden

        if self not in _GRAPHS:
            _GRAPHS[self] = trace_hidden(self._rebuild(None), design)
        return _GRAPHS[self]((X.toarray() if is_sparse(X) else X).astype(np.float32))

    def _rebuild(self, scaling: Scaling | None) -> Any:
        from skmlx.neural._layers import assign, build

        built = build(self.architecture, scaling)
        assign(built.model.variables, self.variables)
        return built


def float_variables(variables: list[np.ndarray]) -> list[np.ndarray]:
    """The weights among a network's variables. The others are the seeds of dropout."""
    return [values for values in variables if values.dtype.kind == "f"]
