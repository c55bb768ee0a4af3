"""A pretrained model as saved state, and what its copies share within a process."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from functools import cached_property, partial
from hashlib import sha256
from math import ceil
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import gen_batches

from skmlx._runtime.parallel import run_tasks
from skmlx.pretrained._cache import VectorCache
from skmlx.pretrained._graph import Graph, check_self_contained
from skmlx.pretrained._pooling import ACTIVATIONS, POOLINGS, Dense, unit_rows
from skmlx.pretrained._tokens import Windows

# So many that the threads finish together, though texts differ in length.
_TASKS_PER_THREAD = 32

# By content, so that equal models are one in memory and in a file, however they came here.
_FILES: WeakValueDictionary[bytes, np.ndarray] = WeakValueDictionary()
_GRAPHS: WeakValueDictionary[bytes, Graph] = WeakValueDictionary()
_CACHES: WeakValueDictionary[str, VectorCache] = WeakValueDictionary()


@dataclass(eq=False)
class Encoder:
    """All that turns a text into a vector. It never changes, so its copies are itself.

    `graph` and `tokenizer` are the bytes of an ONNX file and of a tokenizer.json. `pooling` names
    the poolings whose results are joined; it is empty if the graph's `output` is pooled already.
    After the `dense` layers, only the first `n_kept` numbers are kept.
    """

    graph: np.ndarray
    tokenizer: np.ndarray
    output: str
    pooling: list[str]
    pools_prefix: bool
    dense: list[Dense]
    n_kept: int | None
    prefix: str
    max_length: int
    max_windows: int

    def __post_init__(self) -> None:
        self._graph_key, self.graph = _shared(self.graph)
        self._tokenizer_key, self.tokenizer = _shared(self.tokenizer)

    def embed(self, texts: Sequence[str], n_jobs: int | None) -> np.ndarray:
        """Return float32 rows of unit length."""
        return self._cache.embed(texts, self.width, partial(self._compute, n_jobs=n_jobs))

    @cached_property
    def width(self) -> int:
        return len(self._vector("a"))

    def check_state(self) -> None:
        check_self_contained(self.graph.data)
        activations = {layer.activation for layer in self.dense}
        if not (set(self.pooling) <= set(POOLINGS) and activations <= set(ACTIVATIONS)):
            raise ValueError("the text encoder has an unknown pooling or activation")

    def _compute(self, texts: list[str], n_jobs: int | None) -> np.ndarray:
        if len(texts) == 1:
            return self._vectors(texts)
        size = ceil(len(texts) / (_TASKS_PER_THREAD * effective_n_jobs(n_jobs)))
        parts = [texts[rows] for rows in gen_batches(len(texts), size)]
        return np.vstack(list(run_tasks(self._vectors, parts, n_jobs=n_jobs, on="local threads")))

    def _vectors(self, texts: list[str]) -> np.ndarray:
        return unit_rows(np.array([self._vector(text) for text in texts], np.float32))

    def _vector(self, text: str) -> np.ndarray:
        """The mean over the windows of a text, weighted by their lengths."""
        windows = self._windows.cut(text)
        if len(windows) == 1:
            return self._window_vector(windows[0])
        vectors = unit_rows(np.array([self._window_vector(ids) for ids in windows]))
        return np.average(vectors, axis=0, weights=list(map(len, windows)))

    def _window_vector(self, ids: list[int]) -> np.ndarray:
        # A tokenizer without special tokens leaves nothing of an empty text.
        if not ids:
            return np.zeros(self.width, np.float32)
        output = self.session.run(ids, self.output)
        vector = self._pool(output) if self.pooling else output
        for layer in self.dense:
            vector = layer.apply(vector)
        return vector[: self.n_kept]

    def _pool(self, tokens: np.ndarray) -> np.ndarray:
        first = 0
        if self.prefix and not self.pools_prefix:
            first = min(self._windows.n_leading, len(tokens) - 1)
        positions = range(first + 1, len(tokens) + 1)
        return np.concatenate([POOLINGS[name](tokens[first:], positions) for name in self.pooling])

    @cached_property
    def session(self) -> Graph:
        if (graph := _GRAPHS.get(self._graph_key)) is None:
            graph = _GRAPHS[self._graph_key] = Graph(self.graph.tobytes())
        return graph

    @cached_property
    def _windows(self) -> Windows:
        definition = self.tokenizer.tobytes().decode()
        return Windows(definition, self.prefix, self.max_length, self.max_windows)

    @cached_property
    def _cache(self) -> VectorCache:
        layers = [
            (_digest(weight), _digest(bias), activation)
            for weight, bias, activation in map(astuple, self.dense)
        ]
        parts = {"graph": self._graph_key, "tokenizer": self._tokenizer_key, "dense": layers}
        return _CACHES.setdefault(repr(self._fields() | parts), VectorCache())

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._fields().values())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def _digest(array: np.ndarray) -> bytes:
    return sha256(np.ascontiguousarray(array).data).digest()


def _shared(content: np.ndarray) -> tuple[bytes, np.ndarray]:
    key = _digest(content)
    return key, _FILES.setdefault(key, np.ascontiguousarray(content).reshape(-1).view(np.uint8))
