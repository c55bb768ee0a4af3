"""What the neural estimators share: everything but their inputs and hidden layers."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Features, Matrix, take_rows
from skmlx._data.labels import Labels, class_weights, read_labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed, check_integer, check_real, make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.base import MultilabelClassifier
from skmlx.neural._architecture import Architecture
from skmlx.neural._examples import Examples
from skmlx.neural._network import Network
from skmlx.neural._scaling import Scaling, cheapest_form
from skmlx.neural._settings import check_training_parameters, plan_epochs, plan_steps, wants_split


class NeuralBase(MultilabelClassifier):
    """A subclass supplies `_design`, and `_encode` if its rows are not numbers yet."""

    hidden_layer_sizes: Any
    activation: Any
    dropout: float
    kernel_initializer: Any
    class_weight: Any
    validation_fraction: float
    callbacks: Any
    verbose: int
    random_state: Seed

    takes_missing_labels = True
    takes_cell_weights = True
    fit_arguments = ("validation_data",)

    __metadata_request__fit: ClassVar = {"sample_weight": True, "validation_data": True}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": True, "classes": True}

    def partial_fit(
        self, X: Features, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train for one epoch on these rows, going on from the current weights.

        The first call fixes the layers, and the feature scaling or vocabulary.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array, default=None
            All classes or tags, if the first call lacks some. A matrix needs none.

        Returns
        -------
        self
            The updated model.
        """
        with self._all_or_nothing():
            X, labels, weight = self._check_training_data(X, y, sample_weight, classes)
            self._learn(X, labels, weight, None, partial=True)
        return self

    @property
    def model_(self) -> Any:
        """A ``keras.Model`` from inputs to probabilities. It is a copy, made on first use."""
        check_is_fitted(self)
        return self.network_.model()

    def _design(self, X: Any) -> Architecture:
        """Check the subclass's parameters, and learn what the first rows must fix."""
        raise NotImplementedError

    def _encode(self, X: Any, architecture: Architecture) -> Matrix:
        return X

    def _learn_scaling(self, X: Matrix) -> Scaling | None:
        return None

    def _architecture(self, kind: Any, input_shape: tuple[int, ...], **sizes: Any) -> Architecture:
        layer_sizes = np.ravel(np.array(self.hidden_layer_sizes, dtype=object))
        for size in layer_sizes:
            check_integer("Each of hidden_layer_sizes", size)
        check_real("dropout", self.dropout, 0, 1, ends="[)")
        space = self.label_space_
        return Architecture(
            kind, input_shape, space.n_columns, space.exclusive, tuple(map(int, layer_sizes)),
            self.activation, float(self.dropout), **sizes,
        )  # fmt: skip

    def _fit(self, data: TrainingSet) -> None:
        X, labels, sample_weight = data.X, data.labels, data.weight
        validation_data = data.params.get("validation_data")
        if sample_weight is not None:
            # The unit of the weights must not act as a learning rate.
            sample_weight = sample_weight / sample_weight[sample_weight > 0].mean()
        self._learn(X, labels, sample_weight, validation_data, partial=False)

    def _learn(
        self, X: Any, labels: Labels, weight: Any, validation_data: Any, partial: bool
    ) -> None:
        check_training_parameters(self)
        from skmlx.neural._session import train

        start, training = self._prepare(X, labels, weight)
        validation = None
        split = validation_data is None and not partial and wants_split(self, len(training))
        if validation_data is not None:
            validation = self._read_validation(validation_data, training, start.architecture)
        elif split:
            training, validation = training.split(self.validation_fraction, start.seed)
        history = getattr(self, "history_", {})
        schedule = plan_epochs(self, len(training), validation is not None, split)
        done = len(history.get("loss", []))
        if partial:
            schedule = replace(schedule, epochs=range(done, done + 1))
        settings = plan_steps(self, start.architecture, training, validation)
        run, network = train(
            start, training, validation, settings, schedule,
            self.kernel_initializer, self.callbacks or [], bool(self.verbose),
        )  # fmt: skip
        # The optimizer's state is twice the size of the weights, and only partial_fit needs it.
        self.network_ = network if partial else replace(network, optimizer_state={})
        n_run = len(run.history["loss"])
        self.history_ = {
            name: history.get(name, [np.nan] * done) + run.history.get(name, [np.nan] * n_run)
            for name in history | run.history
        }
        self.n_iter_ = done + n_run
        self.best_epoch_ = run.best_epoch
        if self.epochs == "auto" and settings.optimizer not in ("auto", "adam") and n_run > 1:
            _warn_if_stuck(run.history["loss"])

    def _prepare(self, X: Any, labels: Labels, weight: Any) -> tuple[Network, Examples]:
        """Return the network to start from, with these rows counted in, and the rows."""
        if weight is not None and not weight.all():
            rows = np.flatnonzero(weight.reshape(len(labels), -1).any(axis=1))
            X, labels, weight = take_rows(X, rows), labels[rows], weight[rows]
        earlier = getattr(self, "network_", None)
        architecture = earlier.architecture if earlier else self._design(X)
        X = self._encode(X, architecture)
        X, keep_sparse = cheapest_form(X) if architecture.kind == "dense" else (X, False)
        counts = np.array(labels.counts(weight))
        if earlier:
            start = replace(earlier, counts=earlier.counts + counts)
        else:
            seed = int(make_rng(self.random_state).integers(2**31))
            start = Network(architecture, self._learn_scaling(X), [], counts, seed, {})
        by_class = class_weights(self.class_weight, labels, weight)
        rows = np.arange(len(labels))
        return start, Examples(X, labels, rows, weight, by_class, start.scaling, keep_sparse)

    def _read_validation(self, pair: Any, like: Examples, architecture: Architecture) -> Examples:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError("validation_data must be a pair (X, Y).")
        X = self._encode(self._check_prediction_data(pair[0]), architecture)
        # A tag that training lacks has no output, so it has no part in the loss.
        labels = read_labels(pair[1]).align(self.label_space_)[0].model_columns()
        if X.shape[0] != len(labels):
            raise ValueError(
                f"validation_data has {X.shape[0]} rows of X, but {len(labels)} rows of Y."
            )
        return replace(like, X=X, labels=labels, rows=np.arange(len(labels)), sample_weight=None)

    def _margins(self, X: Any) -> np.ndarray:
        return self.network_.logits(self._encode(X, self.network_.architecture))

    def _has_margins(self) -> bool:
        return True

    def _batch_rows(self) -> int:
        return BATCH_CELLS // self.network_.row_cells

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__():
            # Callbacks hold files and closures, and a stored model must open without them.
            state["callbacks"] = None
            for name in ("optimizer", "kernel_initializer", "metrics"):
                state[name] = _as_configuration(state[name])
        return state


def _warn_if_stuck(losses: list[float]) -> None:
    if losses[-1] > 0.99 * losses[0]:
        warnings.warn(
            f"The network has hardly learnt: in {len(losses)} epochs its loss went from "
            f"{losses[0]:.4g} to {losses[-1]:.4g}. This optimizer may need a far higher "
            "learning_rate; or use optimizer='auto'.",
            ConvergenceWarning,
            stacklevel=5,
        )


def _as_configuration(value: Any) -> Any:
    """Replace Keras's own objects by the dicts from which Keras makes them again."""
    if isinstance(value, list | tuple):
        return type(value)(map(_as_configuration, value))
    if not type(value).__module__.startswith("keras."):
        return value
    from skmlx.neural._backend import keras

    return keras.saving.serialize_keras_object(value)
