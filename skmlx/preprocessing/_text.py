"""Tf-idf of words, word pairs and character n-grams.

scikit-learn's vectorisers analyse every occurrence of a word in Python. Here every term is an
integer, and chunks of texts are scanned and counted by compiled code, on threads. Vocabularies
are sorted arrays, which are also far quicker to store than dictionaries.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._runtime.jit import bare_kernel
from skmlx._runtime.parallel import run_tasks
from skmlx._runtime.progress import tracked
from skmlx.preprocessing._keys import KeyIndex, RowKeys
from skmlx.preprocessing._scanning import Chunk, chunk_slices, hash_strings
from skmlx.preprocessing._tokens import Tokenizer, is_unspaced

_TOKEN_WIDTH = 24
_GRAM_SIZES = (3, 4)
# A character is a 15-bit digit, so that an n-gram is one integer.
_BITS = 15
# For words, word pairs and character n-grams. Shares were chosen on held-out training rows.
_MAX_TERMS = (100_000, 50_000, 50_000)
_SHARES = (1.0, 0.5, 1.25)
# Above this many rows, a term must occur in two.
_FEW_ROWS = 200
# In characters. N-grams cost about one stored value a character, and gain most on short texts.
_SHORT_TEXT = 300
_GRAM_BUDGET_SHORT, _GRAM_BUDGET_LONG = 50_000_000, 3_000_000
_INT32_MAX = 2**31 - 1

# Distinct keys, and the number of texts that have each.
Frequencies = tuple[np.ndarray, np.ndarray]


class _Tables(NamedTuple):
    """An encoder's state in the form that the kernels take."""

    tokens: KeyIndex
    terms: list[KeyIndex]
    digits: np.ndarray
    gram_sizes: np.ndarray
    offsets: np.ndarray  # the first column of each kind of term, and then the width
    idf: np.ndarray
    shares: np.ndarray


@dataclass(eq=False)
class TextEncoder:
    """Encodes one column of strings as rows of unit length.

    `terms`, `idf` and `shares` have an entry for words, word pairs and character n-grams. A term is
    an integer whose digits are positions in `tokens` or in `alphabet`.
    """

    tokenizer: Tokenizer
    token_width: int
    gram_sizes: list[int]
    bits: int
    shares: list[float]
    has_pairs: bool
    tokens: np.ndarray
    alphabet: np.ndarray
    terms: list[np.ndarray]
    idf: list[np.ndarray]

    @classmethod
    def learn(
        cls,
        texts: Sequence[str],
        tokenizer: Tokenizer,
        char_ngrams: bool | str,
        n_jobs: int | None,
        phrases: Sequence[str] = (),
    ) -> tuple["TextEncoder", sparse.csr_matrix]:
        """Return the encoder for `texts`, and the texts encoded. It knows `phrases` too."""
        size = sum(map(len, texts))
        is_short = size <= _SHORT_TEXT * len(texts)
        if char_ngrams == "auto":
            char_ngrams = size <= (_GRAM_BUDGET_SHORT if is_short else _GRAM_BUDGET_LONG)
        least = 2 if len(texts) > _FEW_ROWS else 1
        slices = list(chunk_slices(texts, _most_rows(sum(_MAX_TERMS))))
        chunks = [
            _normalised(texts[rows], tokenizer)
            for rows in tracked(slices, "Normalising the text", len(slices))
        ]
        repeated = list(phrases) * least
        slices = list(chunk_slices(repeated, _most_rows(sum(_MAX_TERMS)))) if repeated else []
        counted = chunks + [_normalised(repeated[rows], tokenizer) for rows in slices]
        tokens, n_texts = _common_tokens(counted, tokenizer, least, n_jobs)
        alphabet = _common_characters(counted if char_ngrams else [])
        settings = _TOKEN_WIDTH, list(_GRAM_SIZES), _BITS, list(_SHARES)
        has_pairs = is_short or is_unspaced(texts)
        encoder = cls(tokenizer, *settings, has_pairs, tokens, alphabet, terms=[], idf=[])
        found = [(np.arange(len(tokens)), n_texts), *encoder._count_ngrams(counted, n_jobs)]
        terms, idf = [], []
        for (keys, n_texts), most in zip(found, _MAX_TERMS, strict=True):
            kept = _commonest(keys, n_texts, least, most)
            terms.append(keys[kept])
            ratio = (1 + len(texts) + len(repeated)) / (1 + n_texts[kept])
            idf.append((np.log(ratio) + 1).astype(np.float32))
        encoder = replace(encoder, terms=terms, idf=idf)._without_unused_tokens()
        return encoder, encoder._stacked(_each(encoder._encode, chunks, "Encoding text", n_jobs))

    def transform(self, texts: Sequence[str], n_jobs: int | None = None) -> sparse.csr_matrix:
        def encode(rows: slice) -> tuple[np.ndarray, ...]:
            return self._encode(_normalised(texts[rows], self.tokenizer))

        slices = list(chunk_slices(texts, _most_rows(int(self._tables.offsets[-1]))))
        return self._stacked(_each(encode, slices, "Encoding text", n_jobs))

    def names(self) -> list[str]:
        singles, pairs, grams = self.terms
        first, second = (self.tokens[at] for at in np.divmod(pairs, len(self.tokens) or 1))
        letters = ["", *map(chr, self.alphabet)]
        shifts = self.bits * np.arange(max(self.gram_sizes))[::-1]
        digits = (grams[:, None] >> shifts) % 2**self.bits
        return [
            *self.tokens[singles].tolist(),
            *map("{} {}".format, first, second),
            *("[" + "".join(letters[digit] for digit in gram) + "]" for gram in digits.tolist()),
        ]

    @property
    def widths(self) -> tuple[int, int]:
        """The number of columns for words and their pairs, and for character n-grams."""
        singles, pairs, grams = map(len, self.terms)
        return singles + pairs, grams

    def check_state(self) -> None:
        shapes = [np.shape(terms) for terms in self.terms]
        has_kinds = len(shapes) == len(self.shares) == len(_SHARES)
        has_weights = shapes == [(np.size(idf),) for idf in self.idf]
        has_tokens = self.tokens.dtype == f"U{self.token_width}" and self.tokens.ndim == 1
        has_characters = bool((self.alphabet <= 0x10FFFF).all())
        if not (has_kinds and has_weights and has_tokens and has_characters):
            raise ValueError("the parts of a text vocabulary do not fit together")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tables"}

    @cached_property
    def _tables(self) -> _Tables:
        digits = np.zeros(1 + int(self.alphabet.max(initial=ord(" "))), np.int64)
        digits[self.alphabet] = np.arange(1, len(self.alphabet) + 1)
        return _Tables(
            KeyIndex(hash_strings(self.tokens)),
            list(map(KeyIndex, self.terms)),
            digits,
            np.array(self.gram_sizes, np.int64),
            np.cumsum([0, *map(len, self.terms)], dtype=np.int64),
            np.concatenate([[], *self.idf], dtype=np.float32),
            np.array(self.shares, np.float64),
        )

    def _keys(self, chunk: Chunk) -> tuple[RowKeys, RowKeys, RowKeys]:
        """The words, pairs and character n-grams of each text; -1 stands for an unknown one."""
        tables = self._tables
        (hashes, bounds), _ = chunk.tokens(self.tokenizer.pattern, self.token_width)
        words = RowKeys(tables.tokens.positions(hashes), bounds)
        pairs = grams = RowKeys(hashes[:0], np.zeros(len(bounds), np.int64))
        if self.has_pairs:
            pairs = RowKeys(np.empty_like(hashes), bounds)
            _pair_up(words.keys, bounds, len(self.tokens), pairs.keys)
        if len(self.alphabet):
            grams = chunk.grams(tables.digits, tables.gram_sizes, self.bits)
        return words, pairs, grams

    def _count_ngrams(self, chunks: list[Chunk], n_jobs: int | None) -> list[Frequencies]:
        """Count the word pairs and the character n-grams."""

        def count(chunk: Chunk) -> list[Frequencies]:
            return [keys.frequencies() for keys in self._keys(chunk)[1:]]

        if not (self.has_pairs or len(self.alphabet)):
            return [(np.empty(0, np.int64), np.empty(0, np.int64))] * 2
        counts = _each(count, chunks, "Counting n-grams", n_jobs)
        return [_summed(parts) for parts in zip(*counts, strict=True)]

    def _without_unused_tokens(self) -> "TextEncoder":
        singles, pairs, grams = self.terms
        paired = np.stack(np.divmod(pairs, len(self.tokens) or 1))
        is_used = np.zeros(len(self.tokens), bool)
        is_used[singles] = is_used[paired] = True
        position = np.cumsum(is_used, dtype=np.int64) - 1
        first, second = position[paired]
        terms = [position[singles], first * np.count_nonzero(is_used) + second, grams]
        return replace(self, tokens=self.tokens[is_used], terms=terms)

    def _encode(self, chunk: Chunk) -> tuple[np.ndarray, ...]:
        """The values, columns and row bounds of a CSR matrix."""
        tables, kinds = self._tables, self._keys(chunk)
        # A cell is ``row * width + column``, so one sort counts the terms and orders them.
        cells, n_cells = np.empty(sum(len(keys) for keys, _ in kinds), np.int32), 0
        for kind, (keys, bounds) in enumerate(kinds):
            if len(keys):
                columns = tables.terms[kind].positions(keys)
                n_cells += _list_cells(columns, bounds, tables.offsets, kind, cells[n_cells:])
        cells = cells[:n_cells]
        cells.sort()
        values, bounds = np.empty(n_cells, np.float32), np.zeros(len(chunk) + 1, np.int32)
        _weigh(cells, tables.offsets, tables.idf, tables.shares, values, bounds)
        return values[: bounds[-1]].copy(), cells[: bounds[-1]].copy(), bounds

    def _stacked(self, chunks: Iterator[tuple[np.ndarray, ...]]) -> sparse.csr_matrix:
        parts = list(chunks)
        values, columns, bounds = parts[0]
        if len(parts) > 1:
            values, columns = (np.concatenate([part[at] for part in parts]) for at in (0, 1))
            sizes = np.concatenate([[0], *(np.diff(part[2]) for part in parts)])
            bounds = np.cumsum(sizes, dtype=np.int64)
        shape = len(bounds) - 1, int(self._tables.offsets[-1])
        matrix = sparse.csr_matrix((values, columns, bounds), shape)
        matrix.has_canonical_format = True
        return matrix


def _most_rows(width: int) -> int:
    """How many texts a chunk may hold, so that its cells can be numbered in 32 bits."""
    return _INT32_MAX // max(1, width)


def _normalised(texts: Sequence[str], tokenizer: Tokenizer) -> Chunk:
    return Chunk(list(map(tokenizer.normalise, texts)))


def _each(task: Callable[[Any], Any], items: list[Any], title: str, n_jobs: int | None) -> Iterator:
    if len(items) == 1:
        return iter([task(items[0])])
    return tracked(run_tasks(task, items, n_jobs=n_jobs, on="local threads"), title, len(items))


def _common_tokens(
    chunks: list[Chunk], tokenizer: Tokenizer, least: int, n_jobs: int | None
) -> Frequencies:
    """The tokens that at least `least` texts have, in sorted order, and the number of those."""
    count = partial(_count_tokens, pattern=tokenizer.pattern)
    counts, spans = zip(*_each(count, chunks, "Counting words", n_jobs), strict=True)
    numbers, _ = pd.factorize(np.concatenate([keys for keys, _ in counts]))
    n_texts = np.bincount(numbers, np.concatenate([n for _, n in counts])).astype(np.int64)
    is_wanted = _is_first(numbers) & (n_texts[numbers] >= least)
    by_chunk = np.split(is_wanted, np.cumsum([len(keys) for keys, _ in counts])[:-1])
    spellings = [
        chunk.spellings(starts[wanted], stops[wanted], _TOKEN_WIDTH)
        for chunk, (starts, stops), wanted in zip(chunks, spans, by_chunk, strict=True)
    ]
    tokens = np.concatenate(spellings)
    order = np.argsort(tokens)
    return tokens[order], n_texts[numbers[is_wanted]][order]


def _count_tokens(chunk: Chunk, pattern: str) -> tuple[Frequencies, tuple[np.ndarray, np.ndarray]]:
    """Count a chunk's tokens, and say where the first of each starts and stops."""
    hashes, spans = chunk.tokens(pattern, _TOKEN_WIDTH)
    numbers, distinct = hashes.numbered()
    first = np.flatnonzero(_is_first(numbers.keys))
    n_texts = np.bincount(numbers.without_repeats(len(distinct)).keys)
    return (distinct, n_texts), (spans.starts[first], spans.stops[first])


def _is_first(numbers: np.ndarray) -> np.ndarray:
    """Mark where each number first occurs, among numbers given out in order of appearance."""
    return np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0


def _common_characters(chunks: list[Chunk]) -> np.ndarray:
    """The sorted code points that get a digit. The space stands for all white space."""
    counts = np.zeros(0x110000, np.int64)
    for chunk in chunks:
        found = np.bincount(chunk.characters())
        counts[: len(found)] += found
    points = [at for at in np.flatnonzero(counts).tolist() if at == 32 or not chr(at).isspace()]
    characters = np.array(points, np.uint32)
    return characters[_commonest(characters, counts[characters], 1, 2**_BITS - 1)]


def _summed(parts: Sequence[Frequencies]) -> Frequencies:
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    numbers, distinct = pd.factorize(keys)
    return distinct, np.bincount(numbers, counts, len(distinct)).astype(np.int64)


def _commonest(keys: np.ndarray, counts: np.ndarray, least: int, most: int) -> np.ndarray:
    """Where the `most` commonest keys stand, in the order of the keys; the lower key wins a tie."""
    common = np.flatnonzero((counts >= least) & (keys >= 0))
    common = common[np.argsort(keys[common])]
    if len(common) <= most:
        return common
    return common[np.sort(np.argsort(-counts[common], kind="stable")[:most])]


@bare_kernel
def _pair_up(words: np.ndarray, bounds: np.ndarray, n_tokens: int, pairs: np.ndarray) -> None:
    """Give each word the key of the pair that it ends, or -1."""
    for row in range(len(bounds) - 1):
        before = -1
        for at in range(bounds[row], bounds[row + 1]):
            pairs[at] = before * n_tokens + words[at] if before >= 0 and words[at] >= 0 else -1
            before = words[at]


@bare_kernel
def _list_cells(
    columns: np.ndarray, bounds: np.ndarray, offsets: np.ndarray, kind: int, cells: np.ndarray
) -> int:
    n_cells = 0
    for row in range(len(bounds) - 1):
        first = row * offsets[-1] + offsets[kind]
        for at in range(bounds[row], bounds[row + 1]):
            if columns[at] >= 0:
                cells[n_cells] = first + columns[at]
                n_cells += 1
    return n_cells


@bare_kernel
def _weigh(
    cells: np.ndarray,
    offsets: np.ndarray,
    idf: np.ndarray,
    shares: np.ndarray,
    values: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Turn sorted cells into columns, in place, with the values ``(1 + log(count)) * idf``.

    Each kind of term is scaled to the length of its share, and then the row to length 1.
    """
    at = n_values = 0
    for row in range(len(bounds) - 1):
        first, row_squares = row * offsets[-1], 0.0
        for kind in range(len(shares)):
            start, squares = n_values, 0.0
            while at < len(cells) and cells[at] < first + offsets[kind + 1]:
                cell, count = cells[at], 0
                while at < len(cells) and cells[at] == cell:
                    at, count = at + 1, count + 1
                value = idf[cell - first] * (1.0 if count == 1 else 1 + np.log(count))
                cells[n_values], values[n_values] = cell - first, value
                squares += value * value
                n_values += 1
            if squares > 0:
                row_squares += shares[kind] * shares[kind]
                factor = shares[kind] / np.sqrt(squares)
                for place in range(start, n_values):
                    values[place] *= factor
        if row_squares > 0:
            factor = 1 / np.sqrt(row_squares)
            for place in range(bounds[row], n_values):
                values[place] *= factor
        bounds[row + 1] = n_values
