"""The loop over epochs: callbacks, validation, early stopping and divergence."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, pairwise
from math import ceil
from typing import Any, Protocol

import numpy as np
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from skmlx.neural._architecture import Architecture
from skmlx.neural._examples import Chunk, Examples
from skmlx.neural._settings import Schedule, StepSettings

# Python sees Ctrl-C only between calls of the graph.
_CALL_SECONDS = 0.25
# Guessing costs less than 20, even among a million classes.
_DIVERGED_LOSS = 1e4
# A training loss below this share of its first value has nearly vanished.
_CONVERGED_LOSS = 0.1
# Shares of the epochs up to the best, and of their learning rate.
_FINISH_EPOCHS, _FINISH_RATE = 0.75, 0.7


class Steps(Protocol):
    """A network in training, with its optimizer and metrics: `KerasSteps` or `NumpySteps`."""

    architecture: Architecture
    settings: StepSettings
    learning_rate: float

    @property
    def metrics(self) -> Sequence[Any]: ...
    def restart(self, variables: list[Any], optimizer_state: dict[str, list[Any]]) -> None: ...
    def optimizer_state(self) -> dict[str, list[Any]]: ...
    def variables(self) -> list[np.ndarray]: ...
    def copy_weights(self) -> list[np.ndarray]: ...
    def set_weights(self, weights: list[np.ndarray]) -> None: ...
    def finalize(self) -> None: ...

    def run(self, chunk: Chunk, batch_size: int, total: float, training: bool) -> float:
        """Go through a chunk in batches, and return `total` plus the weighted loss of its rows."""


class Observer:
    """Records the figures of each epoch. Its subclass `Callbacks` hears the other events too."""

    watches_batches = False

    def __init__(self) -> None:
        self.history: dict[str, list[Any]] = {}

    @property
    def wants_to_stop(self) -> bool:
        return False

    def notify(self, method: str, *arguments: Any) -> None:
        """Call this method of every Keras callback."""

    def end_epoch(self, epoch: int, logs: dict[str, Any]) -> None:
        for name, value in logs.items():
            self.history.setdefault(name, []).append(value)


class Training:
    """One run of epochs, which leaves the weights to keep in `steps`.

    Afterwards `history` holds the figures of each epoch, and `best_epoch` the epoch kept.
    """

    def __init__(self, steps: Steps, schedule: Schedule, seed: int, observer: Observer) -> None:
        self._steps, self._schedule, self._seed = steps, schedule, seed
        self._observer, self._by_batch = observer, observer.watches_batches
        self._batches_per_call = {True: 1, False: 1}
        self.history = observer.history
        self.best_epoch = schedule.epochs.start

    def run(self, training: Examples, validation: Examples | None, verbose: bool) -> None:
        schedule, steps, observer = self._schedule, self._steps, self._observer
        stopping = _EarlyStopping(schedule)
        n_batches = ceil(len(training) / schedule.batch_size)
        sizes = {"epochs": schedule.epochs.stop, "steps": n_batches, "verbose": 0}
        observer.notify("set_params", sizes)
        with _progress(len(schedule.epochs), verbose) as show:
            observer.notify("on_train_begin")
            for epoch in schedule.epochs:
                logs = self._epoch(epoch, training, validation)
                show(logs)
                if stopping.is_best(logs):
                    self.best_epoch = epoch
                    best = steps.copy_weights() if schedule.patience else None
                if stopping.exhausted or self._has_converged() or observer.wants_to_stop:
                    break
            steps.finalize()
            if best is not None and self.best_epoch != epoch:
                steps.set_weights(best)
            if schedule.finish and validation is not None and not observer.wants_to_stop:
                self._finish(training, validation)
            observer.notify("on_train_end", logs)
        loss = self.history["loss"][self.best_epoch - schedule.epochs.start]
        # A user's loss may have any scale.
        is_huge = isinstance(steps.settings.loss, str) and loss > _DIVERGED_LOSS
        if is_huge or not all(np.isfinite(values).all() for values in steps.variables()):
            raise self._diverged(loss, self.best_epoch)

    def _has_converged(self) -> bool:
        losses, least_epochs = self.history["loss"], self._schedule.least_epochs
        if least_epochs is None or len(losses) < least_epochs:
            return False
        return bool(losses[-1] < _CONVERGED_LOSS * losses[0])

    def _finish(self, training: Examples, validation: Examples) -> None:
        """Learn from the validation rows too, at a falling rate and unseen by the callbacks."""
        # They come twice, to make up for the epochs that they missed.
        rows = np.concatenate([training.rows, validation.rows, validation.rows])
        n_epochs = ceil(_FINISH_EPOCHS * (self.best_epoch + 1))
        first_rate = _FINISH_RATE * self._steps.learning_rate
        self._by_batch = False
        for done in range(n_epochs):
            self._steps.learning_rate = first_rate * (n_epochs - done) / (n_epochs + 1)
            self._train(replace(training, rows=rows), self.best_epoch + 1 + done)

    def _train(self, examples: Examples, epoch: int) -> dict[str, Any]:
        rng = np.random.default_rng([self._seed, epoch])
        return self._pass(replace(examples, rows=rng.permutation(examples.rows)), epoch, rng)

    def _epoch(self, epoch: int, training: Examples, validation: Examples | None) -> dict[str, Any]:
        self._observer.notify("on_epoch_begin", epoch)
        logs = self._train(training, epoch)
        if validation is not None:
            self._observer.notify("on_test_begin")
            figures = self._pass(validation, epoch, rng=None)
            self._observer.notify("on_test_end", figures)
            logs |= {f"val_{name}": value for name, value in figures.items()}
        self._observer.end_epoch(epoch, logs)
        return logs

    def _pass(
        self, examples: Examples, epoch: int, rng: np.random.Generator | None
    ) -> dict[str, Any]:
        """Go once through all rows, and learn from them if there is an `rng` for dropout.

        How they are cut into chunks does not change the result.
        """
        steps, batch_size, training = self._steps, self._schedule.batch_size, rng is not None
        by_batch = self._by_batch and training
        most_rows = examples.rows_per_chunk(sum(steps.architecture.masked_sizes))
        most_batches = 1 if by_batch else max(1, most_rows // batch_size)
        for metric in steps.metrics:
            metric.reset_state()
        loss, row_weights, done = 0.0, [], 0
        while done < len(examples):
            if by_batch:
                self._observer.notify("on_train_batch_begin", done // batch_size)
            started, n_batches = time.perf_counter(), self._batches_per_call[training]
            chunk = examples.chunk(done, done + n_batches * batch_size)
            n_rows = len(chunk.targets)
            if rng is not None:
                masks = _dropout_masks(steps.architecture, n_rows, rng)
                chunk = chunk._replace(dropout_masks=masks)
            loss = steps.run(chunk, batch_size, loss, training)
            if not np.isfinite(loss):
                raise self._diverged(loss, epoch)
            pace = (time.perf_counter() - started) / ceil(n_rows / batch_size)
            self._batches_per_call[training] = min(most_batches, int(_CALL_SECONDS / pace) + 1)
            row_weights.append(chunk.weights.mean(axis=1, dtype=np.float64))
            if by_batch:
                row_weights = [np.sum(np.concatenate(row_weights), keepdims=True)]
                logs = self._logs(loss, row_weights)
                self._observer.notify("on_train_batch_end", done // batch_size, logs)
                if self._observer.wants_to_stop:
                    break
            done += n_rows
        return self._logs(loss, row_weights)

    def _logs(self, loss: float, row_weights: list[np.ndarray]) -> dict[str, Any]:
        logs = {"loss": loss / (float(np.concatenate(row_weights).sum()) or 1)}
        return logs | {m.name: np.asarray(m.result()).tolist() for m in self._steps.metrics}

    def _diverged(self, loss: float, epoch: int) -> ValueError:
        return ValueError(
            f"Training diverged: the loss is {loss:.3g} in epoch {epoch + 1}. Lower learning_rate "
            f"(now {self._steps.learning_rate:.3g}), or scale the features."
        )


class _EarlyStopping:
    """Count the epochs since the validation loss last fell by `tol` times its first value."""

    def __init__(self, schedule: Schedule) -> None:
        self._patience, self._tol = schedule.patience, schedule.tol
        self._overfitting = schedule.overfitting
        self._losses: list[float] = []
        self._to_beat, self._waited = np.inf, 0

    @property
    def exhausted(self) -> bool:
        if self._overfitting and self._waited >= self._overfitting.epochs:
            rise = min(self._losses[-self._overfitting.epochs :]) - min(self._losses)
            if rise > self._overfitting.rise * abs(self._losses[0]):
                return True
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


def _dropout_masks(
    architecture: Architecture, n_rows: int, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Every row takes whole 64-bit draws, so its masks do not depend on where a chunk ends."""
    sizes = architecture.masked_sizes
    draws = rng.bit_generator.random_raw((n_rows, ceil(sum(sizes) / 4))).view(np.uint16)
    kept = draws >= int(architecture.dropout * 2**16)
    return tuple(kept[:, start:stop] for start, stop in pairwise(accumulate(sizes, initial=0)))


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
