"""Vectors from any object with an ``encode`` method."""

import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from skmlx.pretrained._cache import VectorCache
from skmlx.pretrained._pooling import unit_rows

_PROBE = "How do I sort a list of numbers?"
# By the id of a live model: its vector for the probe, and the vectors that it has made since.
_CACHES: dict[int, tuple[np.ndarray, VectorCache]] = {}


def measure_width(model: Any) -> int:
    """Return the length of a model's vectors, and forget them if it was trained in between."""
    probe = _encode(model, [_PROBE])
    if id(model) not in _CACHES:
        with suppress(TypeError):  # without a weak reference, its id could pass to another model
            weakref.finalize(model, _CACHES.pop, id(model), None)
            _CACHES[id(model)] = probe, VectorCache()
    elif not np.array_equal(_CACHES[id(model)][0], probe):
        _CACHES[id(model)] = probe, VectorCache()
    return probe.shape[1]


def embed_with(model: Any, texts: Sequence[str], width: int, prefix: str) -> np.ndarray:
    cache = _CACHES[id(model)][1] if id(model) in _CACHES else VectorCache()
    return cache.embed([prefix + text for text in texts], width, partial(_encode, model))


def _encode(model: Any, texts: list[str]) -> np.ndarray:
    vectors = np.asarray(model.encode(texts), dtype=np.float32)
    name = f"{type(model).__name__}.encode"
    if vectors.ndim != 2 or len(vectors) != len(texts):
        raise ValueError(
            f"{name} must return one vector for each text, but for a list of {len(texts)} it "
            f"returned an array of shape {vectors.shape}."
        )
    if not np.isfinite(vectors).all():
        raise ValueError(f"{name} returned NaN or infinity. It must return finite vectors.")
    return unit_rows(vectors)
