"""What the neural estimators share: everything but their inputs and hidden layers."""

import copy
import warnings
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Matrix
from skmlx._data.labels import class_weights, read_labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed, check_integer, check_real, make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.base import IncrementalClassifier
from skmlx.neural._architecture import Architecture
from skmlx.neural._examples import Examples, cheapest_form
from skmlx.neural._network import Network
from skmlx.neural._session import train
from skmlx.neural._settings import (
    as_configuration,
    check_training_parameters,
    needs_keras,
    plan_epochs,
    plan_steps,
    wants_split,
)
from skmlx.preprocessing import Scaling


class NeuralBase(IncrementalClassifier):
    """A subclass supplies `_design`, and `_encode` if its rows are not numbers yet."""

    hidden_layer_sizes: Any
    activation: Any
    dropout: float
    kernel_initializer: Any
    class_weight: Any
    optimizer: Any
    epochs: int | str
    validation_fraction: float
    callbacks: Any
    verbose: int
    random_state: Seed

    network_: Network
    history_: dict[str, list[Any]]
    n_iter_: int
    best_epoch_: int

    takes_missing_labels = True
    takes_cell_weights = True
    fit_arguments = ("validation_data",)

    __metadata_request__fit: ClassVar = {"sample_weight": True, "validation_data": True}

    @property
    def model_(self) -> Any:
        """A ``keras.Model`` from inputs to probabilities. It is a copy, made on first use."""
        check_is_fitted(self)
        return self.network_.model()

    def warm_up(self) -> None:
        _first_fits(self._needs_keras())

    def _needs_keras(self) -> bool:
        return needs_keras(self)

    def _design(self, data: TrainingSet[Any]) -> Architecture:
        """Check the subclass's parameters, and learn what the first rows must fix."""
        raise NotImplementedError

    def _encode(self, X: Any, architecture: Architecture) -> Matrix:
        return X

    def _learn_scaling(self, data: TrainingSet[Matrix]) -> Scaling | None:
        raise NotImplementedError

    def _architecture(self, kind: Any, input_shape: tuple[int, ...], **sizes: Any) -> Architecture:
        layer_sizes = np.ravel(np.array(self.hidden_layer_sizes, dtype=object))
        for size in layer_sizes:
            check_integer("Each of hidden_layer_sizes", size)
        check_real("dropout", self.dropout, 0, 1, ends="[)")
        space = self.label_space_
        return Architecture(
            kind, input_shape, space.n_columns, space.exclusive, tuple(map(int, layer_sizes)),
            as_configuration(self.activation), float(self.dropout), **sizes,
        )  # fmt: skip

    def _fit(self, data: TrainingSet) -> None:
        if data.weight is not None:
            # The unit of the weights must not act as a learning rate.
            data = replace(data, weight=data.weight / data.weight[data.weight > 0].mean())
        self._learn(data, partial=False)

    def _partial_fit(self, data: TrainingSet) -> None:
        self._learn(data, partial=True)

    def _learn(self, data: TrainingSet, partial: bool) -> None:
        check_training_parameters(self)
        start, training = self._prepare(data)
        validation, pair = None, data.params.get("validation_data")
        split = pair is None and not partial and wants_split(self, len(training))
        if pair is not None:
            validation = self._read_validation(pair, training, start.architecture)
        elif split:
            training, validation = training.split(self.validation_fraction, start.seed)
        if self.callbacks and not hasattr(self, "callbacks_"):
            # Shallow, so that a callback still reaches the list, file or study it was given.
            self.callbacks_ = [copy.copy(callback) for callback in self.callbacks]
        settings = plan_steps(self, start.architecture, training, validation)
        schedule = plan_epochs(
            self, start.architecture, settings, len(training), validation is not None, split
        )
        history, done = getattr(self, "history_", {}), getattr(self, "n_iter_", 0)
        if partial:
            schedule = replace(schedule, epochs=range(done, done + 1))
        run, network = train(
            start, training, validation, settings, schedule,
            self.kernel_initializer, getattr(self, "callbacks_", []), bool(self.verbose),
            self._needs_keras(),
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

    def _prepare(self, data: TrainingSet) -> tuple[Network, Examples]:
        """Return the network to start from, with these rows counted in, and the rows."""
        earlier = getattr(self, "network_", None)
        architecture = earlier.architecture if earlier else self._design(data)
        X = self._encode(data.X, architecture)
        X, keep_sparse = cheapest_form(X) if architecture.kind == "dense" else (X, False)
        encoded = data.with_features(X)
        counts = np.array(data.labels.counts(data.weight))
        if earlier:
            start = replace(earlier, counts=earlier.counts + counts)
        else:
            seed = int(make_rng(self.random_state).integers(2**31))
            start = Network(architecture, self._learn_scaling(encoded), [], counts, seed, {})
        by_class = class_weights(self.class_weight, data.labels, data.weight)
        weight = data.row_weight
        rows = np.arange(len(data)) if weight is None else np.flatnonzero(weight)
        return start, Examples(encoded, rows, by_class, start.scaling, keep_sparse)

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
        return replace(like, data=TrainingSet(X, labels), rows=np.arange(len(labels)))

    def _margins(self, X: Any) -> np.ndarray:
        return self.network_.logits(self._encode(X, self.network_.architecture))

    def _has_margins(self) -> bool:
        return True

    def _batch_rows(self) -> int:
        return BATCH_CELLS // self.network_.row_cells

    def storable_params(self) -> dict[str, Any]:
        """The parameters in a form that opens anywhere: callbacks hold files and closures."""
        params = self.get_params(deep=False) | {"callbacks": None}
        for name in ("activation", "kernel_initializer", "loss", "optimizer", "metrics"):
            params[name] = as_configuration(params[name])
        return params

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | self.storable_params()
        state.pop("callbacks_", None)
        if not self.__sklearn_is_fitted__():
            state["callbacks"] = self.callbacks
        return state

    def __sklearn_clone__(self) -> Self:
        # No fit changes the optimizer, and a copy would lose exclude_from_weight_decay.
        return super().__sklearn_clone__().set_params(optimizer=self.optimizer)


def _warn_if_stuck(losses: list[float]) -> None:
    if losses[-1] > losses[0] - 0.01 * abs(losses[0]):
        warnings.warn(
            f"The network has hardly learnt: in {len(losses)} epochs its loss went from "
            f"{losses[0]:.4g} to {losses[-1]:.4g}. This optimizer may need a far higher "
            "learning_rate; or use optimizer='auto'.",
            ConvergenceWarning,
            stacklevel=5,
        )


@cache
def _first_fits(with_keras: bool) -> None:
    """Pay for compiling the kernels, or for importing TensorFlow and for its first graph."""
    from skmlx.neural._classifier import NeuralClassifier

    model = NeuralClassifier(4, activation="tanh" if with_keras else "relu", epochs=1)
    X = sparse.csr_array(np.eye(4, 16))
    model.fit(X, np.eye(4)).predict(X)
