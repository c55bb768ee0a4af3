"""Call Keras callbacks as ``Model.fit`` would."""

from collections.abc import Sequence
from typing import Any

from skmlx.neural._backend import keras
from skmlx.neural._steps import KerasSteps
from skmlx.neural._training import Observer

_BATCH_HOOKS = ["on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end"]


class Callbacks(Observer):
    def __init__(self, callbacks: Sequence[Any], steps: KerasSteps) -> None:
        for callback in callbacks:
            if not isinstance(callback, keras.callbacks.Callback):
                raise TypeError(f"Each callback must be a keras.callbacks.Callback: {callback!r}.")
            _set_mode(callback, steps.metrics)
        # Last, so that it records what the other callbacks add to the logs.
        recorder = keras.callbacks.History()
        self.history = recorder.history
        self.watches_batches = any(map(_watches_batches, callbacks))
        self._model = steps.model
        self._model.optimizer, self._model.stop_training = steps.optimizer, False
        self._callbacks = keras.callbacks.CallbackList([*callbacks, recorder])
        self._callbacks.set_model(self._model)

    @property
    def wants_to_stop(self) -> bool:
        return self._model.stop_training

    def notify(self, method: str, *arguments: Any) -> None:
        getattr(self._callbacks, method)(*arguments)

    def end_epoch(self, epoch: int, logs: dict[str, Any]) -> None:
        self._callbacks.on_epoch_end(epoch, logs)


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
