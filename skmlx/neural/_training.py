"""The loop over epochs: callbacks, validation, early stopping and divergence."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from skmlx.neural._backend import keras
from skmlx.neural._examples import Examples
from skmlx.neural._layers import assign, read
from skmlx.neural._settings import Schedule
from skmlx.neural._steps import Steps

# Python sees Ctrl-C only between calls of the graph.
_CALL_SECONDS = 0.25
# Guessing costs less than 20, even among a million classes.
_DIVERGED_LOSS = 1e4
# Shares of the epochs up to the best, and of their learning rate.
_FINISH_EPOCHS, _FINISH_RATE = 0.75, 0.7
_BATCH_HOOKS = ["on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end"]


class Training:
    """One run of epochs, which leaves the weights to keep in ``steps.model``.

    Afterwards `history` holds the figures of each epoch, and `best_epoch` the epoch kept.
    """

    def __init__(
        self, steps: Steps, schedule: Schedule, seed: int, callbacks: Sequence[Any]
    ) -> None:
        for callback in callbacks:
            if not isinstance(callback, keras.callbacks.Callback):
                raise TypeError(f"Each callback must be a keras.callbacks.Callback: {callback!r}.")
            _set_mode(callback, steps.metrics)
        self._steps, self._schedule, self._seed = steps, schedule, seed
        # Last, so that it records what the other callbacks add to the logs.
        recorder = keras.callbacks.History()
        self._hooks = keras.callbacks.CallbackList([*callbacks, recorder])
        self._by_batch = any(map(_watches_batches, callbacks))
        self._batches_per_call = {True: 1, False: 1}
        self.history: dict[str, list[Any]] = recorder.history
        self.best_epoch = schedule.epochs.start

    def run(self, training: Examples, validation: Examples | None, verbose: bool) -> None:
        schedule, model = self._schedule, self._steps.model
        stopping = _EarlyStopping(schedule.patience, schedule.tol)
        model.optimizer, model.stop_training = self._steps.optimizer, False
        n_batches = ceil(len(training) / schedule.batch_size)
        self._hooks.set_model(model)
        self._hooks.set_params({"epochs": schedule.epochs.stop, "steps": n_batches, "verbose": 0})
        with _progress(len(schedule.epochs), verbose) as show:
            self._hooks.on_train_begin()
            for epoch in schedule.epochs:
                logs = self._epoch(epoch, training, validation)
                show(logs)
                if stopping.is_best(logs):
                    self.best_epoch = epoch
                    best = read(model.weights) if schedule.patience else None
                if stopping.exhausted or model.stop_training:
                    break
            self._steps.optimizer.finalize_variable_values(model.trainable_variables)
            if best is not None and self.best_epoch != epoch:
                assign(model.weights, best)
            if schedule.finish and validation is not None and not model.stop_training:
                self._finish(training, validation)
            self._hooks.on_train_end(logs)
        loss = self.history["loss"][self.best_epoch - schedule.epochs.start]
        # A user's loss may have any scale.
        is_huge = isinstance(self._steps.settings.loss, str) and loss > _DIVERGED_LOSS
        if is_huge or not all(np.isfinite(w).all() for w in read(model.weights)):
            raise self._diverged(loss, self.best_epoch)

    def _finish(self, training: Examples, validation: Examples) -> None:
        """Learn from the validation rows too, at a falling rate and unseen by the callbacks."""
        # They come twice, to make up for the epochs that they missed.
        rows = np.concatenate([training.rows, validation.rows, validation.rows])
        optimizer, n_epochs = self._steps.optimizer, ceil(_FINISH_EPOCHS * (self.best_epoch + 1))
        first_rate = _FINISH_RATE * float(optimizer.learning_rate)
        self._by_batch = False
        for done in range(n_epochs):
            optimizer.learning_rate = first_rate * (n_epochs - done) / (n_epochs + 1)
            self._train(replace(training, rows=rows), self.best_epoch + 1 + done)

    def _train(self, examples: Examples, epoch: int) -> dict[str, Any]:
        order = np.random.default_rng([self._seed, epoch]).permutation(examples.rows)
        return self._pass(replace(examples, rows=order), epoch, training=True)

    def _epoch(self, epoch: int, training: Examples, validation: Examples | None) -> dict[str, Any]:
        self._hooks.on_epoch_begin(epoch)
        logs = self._train(training, epoch)
        if validation is not None:
            self._hooks.on_test_begin()
            figures = self._pass(validation, epoch, training=False)
            self._hooks.on_test_end(figures)
            logs |= {f"val_{name}": value for name, value in figures.items()}
        self._hooks.on_epoch_end(epoch, logs)
        return logs

    def _pass(self, examples: Examples, epoch: int, training: bool) -> dict[str, Any]:
        """Go once through all rows. How they are cut into chunks does not change the result."""
        steps, batch_size = self._steps, self._schedule.batch_size
        by_batch = self._by_batch and training
        most_batches = 1 if by_batch else max(1, examples.rows_per_chunk() // batch_size)
        for metric in steps.metrics:
            metric.reset_state()
        loss, row_weights, done = 0.0, [], 0
        while done < len(examples):
            if by_batch:
                self._hooks.on_train_batch_begin(done // batch_size)
            started, n_batches = time.perf_counter(), self._batches_per_call[training]
            features, targets, weights = examples.chunk(done, done + n_batches * batch_size)
            loss = steps.run((features, targets, weights), batch_size, loss, training)
            if not np.isfinite(loss):
                raise self._diverged(loss, epoch)
            pace = (time.perf_counter() - started) / ceil(len(targets) / batch_size)
            self._batches_per_call[training] = min(most_batches, int(_CALL_SECONDS / pace) + 1)
            row_weights.append(weights.mean(axis=1, dtype=np.float64))
            if by_batch:
                row_weights = [np.sum(np.concatenate(row_weights), keepdims=True)]
                self._hooks.on_train_batch_end(done // batch_size, self._logs(loss, row_weights))
                if steps.model.stop_training:
                    break
            done += len(targets)
        return self._logs(loss, row_weights)

    def _logs(self, loss: float, row_weights: list[np.ndarray]) -> dict[str, Any]:
        logs = {"loss": loss / (float(np.concatenate(row_weights).sum()) or 1)}
        return logs | {m.name: np.asarray(m.result()).tolist() for m in self._steps.metrics}

    def _diverged(self, loss: float, epoch: int) -> ValueError:
        return ValueError(
            f"Training diverged: the loss is {loss:.3g} in epoch {epoch + 1}. Lower learning_rate "
            f"(now {float(self._steps.optimizer.learning_rate):.3g}), or scale the features."
        )


class _EarlyStopping:
    """Count the epochs since the validation loss last fell by `tol` times its first value."""

    def __init__(self, patience: int | None, tol: float) -> None:
        self._patience, self._tol = patience, tol
        self._losses: list[float] = []
        self._to_beat, self._waited = np.inf, 0

    @property
    def exhausted(self) -> bool:
        return self._waited == self._patience

    def is_best(self, logs: dict[str, Any]) -> bool:
        """Take note of an epoch. Without early stopping, the latest is the best."""
        if self._patience is None:
            return True
        loss = logs["val_loss"]
        self._losses.append(loss)
        self._waited += 1
        if loss < self._to_beat:
            self._to_beat, self._waited = loss - self._tol * abs(self._losses[0]), 0
        return loss <= min(self._losses)


def _set_mode(callback: Any, metrics: list[Any]) -> None:
    """Say whether the monitored metric should rise, which Keras finds only in compiled models."""
    if getattr(callback, "mode", None) == "auto":
        for metric in metrics:
            if getattr(callback, "monitor", None) in (metric.name, f"val_{metric.name}"):
                direction = getattr(metric, "_direction", "")
                callback.mode = {"up": "max", "down": "min"}.get(direction, "auto")


def _watches_batches(callback: Any) -> bool:
    methods = {name: getattr(getattr(callback, name), "__func__", None) for name in _BATCH_HOOKS}
    return any(own is not getattr(keras.callbacks.Callback, name) for name, own in methods.items())


@contextmanager
def _progress(n_epochs: int, verbose: bool) -> Iterator[Callable[[dict[str, Any]], None]]:
    if not verbose:
        yield lambda logs: None
        return
    columns = ("Epoch", MofNCompleteColumn(), BarColumn(), TimeElapsedColumn())
    with Progress(*columns, TextColumn("{task.description}", markup=False)) as bar:
        task = bar.add_task("", total=n_epochs)

        def show(logs: dict[str, Any]) -> None:
            figures = (f"{name} {np.mean(value):.4f}" for name, value in logs.items())
            bar.update(task, advance=1, description="  ".join(figures))

        yield show
