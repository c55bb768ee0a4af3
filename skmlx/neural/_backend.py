"""TensorFlow and Keras, loaded in silence. Import this module inside functions that need them."""

import copy
import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

__all__ = ["HAS_GPU", "fresh", "keras", "seeded", "tf"]

_RANDOM_STATE = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the Keras objects made inside, and leave global random state as it was.

    A layer or initializer without a seed of its own draws one from Python's `random` module
    when it is made, so this reaches the layers of a user's network too.
    """
    with _RANDOM_STATE:
        before = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(before)


def fresh(given: Any, module: Any) -> Any:
    """Make a new object from a name, configuration or instance, with a module of Keras."""
    if hasattr(given, "get_config"):
        return type(given).from_config(given.get_config())
    return module.get(copy.deepcopy(given))  # Keras changes the configurations that it reads


@contextmanager
def _silence() -> Iterator[None]:
    # The first messages are written to descriptor 2 before TensorFlow reads its log level.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    original = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


def _require_tensorflow(backend: str) -> None:
    if backend != "tensorflow":
        raise ImportError(
            f"The neural models need Keras on TensorFlow, but its backend is {backend!r}. "
            "Set the environment variable KERAS_BACKEND=tensorflow before Keras is imported."
        )


try:
    with _silence(), seeded(0):
        import keras
        import tensorflow as tf

        HAS_GPU = bool(tf.config.get_visible_devices("GPU"))
except ModuleNotFoundError as error:
    if error.name in ("jax", "torch", "openvino"):
        _require_tensorflow(error.name)
    raise ImportError(
        f"The neural models need TensorFlow and Keras ({error}). "
        "Install the 'neural' extra: pip install 'skmlx[neural]'."
    ) from error
_require_tensorflow(keras.backend.backend())
