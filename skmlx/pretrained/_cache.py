"""Embed each distinct text once, and remember the latest vectors within a bound."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from hashlib import blake2b

import numpy as np

from skmlx._runtime.memory import check_memory
from skmlx.pretrained._progress import progress

MAX_BYTES = 2**28
# What Python spends on an entry besides its numbers.
_ENTRY_BYTES = 200
# Progress is reported after each chunk, whose time grows with the length of its texts.
_CHUNK_TEXTS, _CHUNK_CHARACTERS = 512, 2**17
_LEAST_TEXTS = 32


class VectorCache:
    """The vectors of one model, least recently used first, under the hashes of their texts."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._vectors: OrderedDict[bytes, bytes] = OrderedDict()
        self._access = threading.Lock()
        self._long_job = threading.Lock()

    def embed(
        self, texts: Sequence[str], width: int, compute: Callable[[list[str]], np.ndarray]
    ) -> np.ndarray:
        """Return float32 rows for `texts`, calling `compute` only for those not yet known."""
        check_memory(4 * width * len(texts), f"Embedding {len(texts):,} texts", "Pass fewer.")
        rows_of: dict[str, list[int]] = {}
        for row, text in enumerate(texts):
            rows_of.setdefault(text, []).append(row)
        result = np.empty((len(texts), width), np.float32)

        def fill_in(wanted: list[str]) -> list[str]:
            """Copy the known vectors into the result, and return the other texts."""
            unknown = []
            for text in wanted:
                if (vector := self._get(text)) is None:
                    unknown.append(text)
                else:
                    result[rows_of[text]] = np.frombuffer(vector, np.float32)
            return unknown

        missing = fill_in(list(rows_of))
        # Folds on threads ask for the same texts at once, so they take turns and look again.
        # A single prediction never waits for them.
        turn = self._long_job if len(missing) > 1 else nullcontext()
        with progress(len(missing)) as advance:
            for chunk in _chunks(missing):
                with turn:
                    if new := fill_in(chunk):
                        for text, vector in zip(new, compute(new), strict=True):
                            result[rows_of[text]] = vector
                            self._put(text, vector.astype(np.float32).tobytes())
                advance(len(chunk))
        return result

    def _get(self, text: str) -> bytes | None:
        key = _key(text)
        with self._access:
            if (vector := self._vectors.get(key)) is not None:
                self._vectors.move_to_end(key)
        return vector

    def _put(self, text: str, vector: bytes) -> None:
        key = _key(text)
        with self._access:
            self._vectors[key] = vector
            if len(self._vectors) * (len(vector) + _ENTRY_BYTES) > self._max_bytes:
                self._vectors.popitem(last=False)


def _chunks(texts: list[str]) -> list[list[str]]:
    fitting = _CHUNK_CHARACTERS * len(texts) // (sum(map(len, texts)) + 1)
    size = min(max(fitting, _LEAST_TEXTS), _CHUNK_TEXTS)
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def _key(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
