"""Losses from logits: one value for each cell, or for each row if the classes are exclusive."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from skmlx.neural._architecture import Architecture
from skmlx.neural._backend import fresh, keras, tf
from skmlx.neural._settings import StepSettings

# The probability below which the asymmetric loss ignores a label that is off.
_MARGIN = 0.05


def make_loss(settings: StepSettings, architecture: Architecture) -> Callable[[Any, Any], Any]:
    """Return the function from logits and targets to the losses that the weights multiply."""
    exclusive = architecture.exclusive
    if isinstance(settings.loss, str):
        return partial(cell_losses, loss=settings.loss, gamma=settings.gamma, exclusive=exclusive)
    return _UsersLoss(settings.loss, architecture, settings.weighted_by)


def cell_losses(logits: Any, targets: Any, loss: str, gamma: float, exclusive: bool) -> Any:
    """With p the probability of the truth, cross-entropy is -log p and focal -(1 - p)^gamma log p.

    The asymmetric loss is cross-entropy for a label that is on. For one that is off it is
    -q^gamma log(1 - q), where q is the label's probability less a margin, and at least 0.
    """
    if exclusive:
        entropy = -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1, keepdims=True)
    else:
        entropy = tf.nn.softplus(logits * (1 - 2 * targets))
    if loss == "focal":
        return _power(-tf.math.expm1(-entropy), gamma) * entropy
    if loss == "asymmetric":
        excess = tf.nn.relu(tf.sigmoid(logits) - _MARGIN)
        return tf.where(targets > 0, entropy, -_power(excess, gamma) * tf.math.log1p(-excess))
    return entropy


def _power(base: Any, exponent: float) -> Any:
    # At 0 the gradient is infinite for exponents below 1.
    return tf.pow(tf.maximum(base, 1e-12), exponent)


def _takes_logits(loss: Any) -> bool:
    """A Keras loss says so in an attribute, and a function or a partial in a default argument."""
    if (argument := signature(loss).parameters.get("from_logits")) is not None:
        return argument.default is not argument.empty and bool(argument.default)
    owner = loss.keywords if isinstance(loss, partial) else getattr(loss, "__dict__", {})
    return bool(owner.get("from_logits", False))


class _UsersLoss:
    """A loss in Keras's form, ``loss(y_true, y_pred)``. A trial batch shows what it returns."""

    def __init__(self, loss: Any, architecture: Architecture, weighted_by: str) -> None:
        if isinstance(loss, dict):
            loss = fresh(loss, keras.losses)
        self._from_logits = _takes_logits(loss)
        # Calling the object itself would average over the batch.
        self._function = loss.call if isinstance(loss, keras.Loss) else loss
        self._exclusive, self._cell_by_cell = architecture.exclusive, False

        n_columns = architecture.n_outputs
        # The number of rows must not be mistaken for the number of columns.
        shape = (7 if n_columns == 5 else 5, n_columns)
        rng = np.random.default_rng(0)
        logits = tf.constant(rng.normal(size=shape), tf.float32)
        targets = tf.one_hot(np.arange(shape[0]) % max(n_columns, 2), n_columns)
        losses = self._values(logits, targets).numpy()
        units = {(): "batch", shape[:1]: "row", (shape[0], 1): "row", shape: "cell"}
        if losses.shape not in units:
            raise ValueError(
                "loss must return a value for each cell, each row or the batch, but for targets "
                f"of shape {shape} it returned the shape {losses.shape}."
            )
        unit = units[losses.shape]
        if unit == "row" and weighted_by == "cell" and n_columns > 1:
            self._cell_by_cell = True
            if not self._is_mean_of_cells(losses, logits, targets):
                raise _too_coarse("each row", "cell")
        elif unit == "batch" and weighted_by != "batch":
            raise _too_coarse("the whole batch", weighted_by)

    def __call__(self, logits: Any, targets: Any) -> Any:
        losses = self._values(logits, targets)
        if losses.shape.rank == 1:
            losses = losses[:, None]
        return losses if self._exclusive else tf.broadcast_to(losses, tf.shape(targets))

    def _values(self, logits: Any, targets: Any) -> Any:
        if self._cell_by_cell:
            logits, targets = logits[..., None], targets[..., None]
        activation = tf.nn.softmax if self._exclusive else tf.sigmoid
        predicted = logits if self._from_logits else activation(logits)
        return tf.cast(self._function(targets, predicted), tf.float32)

    def _is_mean_of_cells(self, row_losses: np.ndarray, logits: Any, targets: Any) -> bool:
        """Keras's losses average over the last axis, so a further axis gives their cells."""
        try:
            cells = self._values(logits, targets).numpy()
        except (ValueError, tf.errors.InvalidArgumentError):
            return False
        if cells.shape != targets.shape:
            return False
        return np.allclose(cells.mean(axis=1), row_losses.ravel(), rtol=1e-4)


def _too_coarse(returned: str, needed: str) -> ValueError:
    causes = "NaN in Y, " if needed == "cell" else ""
    shape = "(n_rows, n_labels)" if needed == "cell" else "(n_rows,)"
    return ValueError(
        f"loss returns one value for {returned}, but {causes}sample_weight or class_weight gives "
        f"each {needed} its own weight. Make it return the shape {shape}."
    )
