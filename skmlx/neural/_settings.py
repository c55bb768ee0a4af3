"""Check an estimator's training parameters, and settle those left to "auto"."""

from dataclasses import dataclass, field
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np

from skmlx._runtime.checks import check_integer, check_option, check_real
from skmlx.neural._architecture import Architecture
from skmlx.neural._examples import Examples

ADAM_LEARNING_RATE = 0.002
BETA_1, BETA_2, ADAM_EPSILON = 0.9, 0.999, 1e-7
# For the gradient of the summed loss. The large epsilon keeps the weights of rare features small.
ADAGRAD_PER_ADAM_RATE, ADAGRAD_EPSILON = 150.0, 0.2
_GAMMA = {"cross_entropy": 0.0, "focal": 2.0, "asymmetric": 4.0}
# With fewer rows, a validation split is too small to trust and too dear to spare.
_ROWS_TO_SPLIT = 200
# An epoch of a small data set is only a few steps, so these are counted in steps.
_LEAST_STEPS = 400
_PATIENCE_STEPS = 200
_CONVERGENCE_STEPS = 120
# Without hidden layers, a few weights must grow large.
_LINEAR_RATE = 0.02
# From this many features on, a sparse first layer memorises the training rows in a few epochs.
_VOCABULARY = 4096


@dataclass(frozen=True)
class StepSettings:
    """What a compiled training step depends on, besides the architecture.

    `partly_annotated` says that some cells must be kept out of the metrics. `weighted_by` is the
    smallest unit that has a weight of its own, which only a user's loss needs to know.
    """

    loss: Any
    gamma: float
    optimizer: Any
    learning_rate: float | None = field(compare=False)  # a variable, so graphs can be shared
    weight_decay: float
    metrics: tuple[Any, ...]
    sparse_input: bool
    partly_annotated: bool
    weighted_by: Literal["cell", "row", "batch"] = field(compare=False)

    @property
    def adagrad(self) -> bool:
        """Whether the first kernel is trained by Adagrad."""
        return self.optimizer == "auto" and self.sparse_input and not self.weight_decay


class Overfitting(NamedTuple):
    """For `epochs` epochs, the validation loss exceeds its least by `rise` times its first."""

    epochs: int
    rise: float


@dataclass(frozen=True)
class Schedule:
    """Which epochs to run, and in what batches. `patience` is None without early stopping.

    With `finish`, training goes on from the best epoch for a while, on the validation rows too.
    A validation loss that shows `overfitting` cuts `patience` short.
    After `least_epochs`, if that is given, a training loss that has nearly vanished ends the run.
    """

    epochs: range
    batch_size: int
    patience: int | None
    tol: float
    finish: bool
    overfitting: Overfitting | None
    least_epochs: int | None


def check_training_parameters(model: Any) -> None:
    if isinstance(model.loss, type):
        raise TypeError(f"loss is a class. Pass an instance: {model.loss.__name__}().")
    if not (callable(model.loss) or isinstance(model.loss, dict)):
        check_option("loss", model.loss, _GAMMA)
    if model.loss == "asymmetric" and model.label_space_.exclusive:
        raise ValueError(
            "loss='asymmetric' weighs labels that are on against labels that are off, but y is a "
            "vector of classes. Use 'focal' or 'cross_entropy'."
        )
    if model.gamma is not None:
        check_real("gamma", model.gamma, ends="[)")
    if model.learning_rate is not None:
        check_real("learning_rate", model.learning_rate)
    check_real("weight_decay", model.weight_decay, ends="[)")
    check_real("validation_fraction", model.validation_fraction, 0, 1)
    check_real("tol", model.tol, ends="[)")
    check_option("early_stopping", model.early_stopping, ["auto", True, False])
    for name in ("batch_size", "epochs", "patience"):
        if getattr(model, name) != "auto":
            check_integer(f"{name}, unless it is 'auto',", getattr(model, name))
    for name in ("metrics", "callbacks"):
        if not isinstance(value := getattr(model, name), list | tuple | None):
            raise TypeError(f"{name} must be a list, not {value!r}. Put it in brackets.")


def as_configuration(value: Any) -> Any:
    """Replace Keras's own objects by the dicts from which Keras makes them again."""
    if isinstance(value, list | tuple):
        return type(value)(map(as_configuration, value))
    if not type(value).__module__.startswith("keras."):
        return value
    from skmlx.neural._backend import keras

    configuration = keras.saving.serialize_keras_object(value)
    if names := undecayed_names(value):
        configuration["exclude_from_weight_decay"] = names
    return configuration


def undecayed_names(optimizer: Any) -> list[str]:
    """The names given to ``exclude_from_weight_decay``, which Keras loses in every copy."""
    if isinstance(optimizer, dict):
        return optimizer.get("exclude_from_weight_decay", [])
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    if getattr(optimizer, "_exclude_from_weight_decay", None):
        raise ValueError(
            "Each fit has its own variables, which exclude_from_weight_decay(var_list=...) cannot "
            "list. Name them instead, as in var_names=['bias']."
        )
    pattern = getattr(optimizer, "_exclude_from_weight_decay_pattern", None)
    return [pattern.pattern] if pattern else []


def needs_keras(model: Any) -> bool:
    """Whether a parameter asks for more than `NumpySteps` can do."""
    is_plain = (
        model.activation == "relu"
        and model.kernel_initializer == "glorot_uniform"
        and model.loss == "cross_entropy"
        and model.optimizer in ("auto", "adam")
    )
    return not is_plain or bool(model.metrics) or bool(model.callbacks)


def wants_split(model: Any, n_rows: int) -> bool:
    return n_rows >= _ROWS_TO_SPLIT if model.early_stopping == "auto" else model.early_stopping


def plan_steps(
    model: Any, architecture: Architecture, training: Examples, validation: Examples | None
) -> StepSettings:
    metrics = tuple(model.metrics or ())
    parts = [part for part in (training, validation) if part]
    missing = any(part.data.labels.missing is not None for part in parts)
    default_gamma = _GAMMA[model.loss] if isinstance(model.loss, str) else 0.0
    rate = model.learning_rate
    linear = architecture.kind == "dense" and not architecture.layer_sizes
    if rate is None and model.optimizer == "auto" and linear and not training.keep_sparse:
        rate = _LINEAR_RATE
    return StepSettings(
        model.loss,
        default_gamma if model.gamma is None else float(model.gamma),
        model.optimizer,
        None if rate is None else float(rate),
        float(model.weight_decay),
        metrics,
        training.keep_sparse,
        bool(metrics) and missing,
        "cell" if missing else _weighted_by(training),
    )


def _weighted_by(training: Examples) -> Literal["cell", "row", "batch"]:
    weight, by_class = training.data.weight, (training.class_weight != 1).any()
    exclusive = training.data.labels.space.exclusive
    if (weight is not None and weight.ndim == 2) or (by_class and not exclusive):
        return "cell"
    # Rows of weight 0 are not in any batch.
    by_row = weight is not None and np.ptp(weight[training.rows]) > 0
    return "row" if by_row or by_class else "batch"


def plan_epochs(
    model: Any,
    architecture: Architecture,
    settings: StepSettings,
    n_rows: int,
    validated: bool,
    split: bool,
) -> Schedule:
    def settle(value: Any, automatic: int) -> int:
        return automatic if value == "auto" else int(value)

    batch_size = settle(model.batch_size, min(max(n_rows // 32, 32), 256))
    n_batches = ceil(n_rows / batch_size)
    epochs = settle(model.epochs, max(100, _LEAST_STEPS // n_batches))
    patience = settle(model.patience, max(3, _PATIENCE_STEPS // n_batches))
    stops = validated and model.early_stopping
    # Whoever sets one of these gets exactly that schedule.
    is_automatic = [model.early_stopping, model.epochs, model.optimizer] == ["auto"] * 3
    overfitting = _plan_overfitting(model, architecture, settings)
    # With no rows to validate on, further epochs would only make a hidden layer overconfident.
    converges = is_automatic and not validated and overfitting and architecture.layer_sizes
    return Schedule(
        range(epochs), batch_size, patience if stops else None, model.tol, split and is_automatic,
        overfitting, ceil(_CONVERGENCE_STEPS / n_batches) if converges else None,
    )  # fmt: skip


def _plan_overfitting(
    model: Any, architecture: Architecture, settings: StepSettings
) -> Overfitting | None:
    # With more layers, or a loss that hangs on a few cells, a rise is more often passing noise.
    is_steady = model.loss == "cross_entropy" and model.class_weight is None
    is_shallow = architecture.kind == "dense" and len(architecture.layer_sizes) <= 1
    if not (is_steady and is_shallow and model.patience == "auto"):
        return None
    is_wide = settings.adagrad and architecture.input_shape[0] >= _VOCABULARY
    if is_wide and architecture.layer_sizes and model.learning_rate is None:
        return Overfitting(epochs=2, rise=0.0)
    return Overfitting(epochs=3, rise=0.05)
