"""Tf-idf of words, word pairs and character n-grams.

scikit-learn's vectorisers analyse every occurrence of a word in Python. Here each distinct word
is analysed once and the rest is array work, which is several times faster. Vocabularies are
sorted arrays, which are also far quicker to store than dictionaries.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx.preprocessing._scaling import scale_rows
from skmlx.preprocessing._tokens import Tokenizer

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
    terms: list[np.ndarray] = field(default_factory=list)
    idf: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def learn(
        cls, texts: Sequence[str], tokenizer: Tokenizer, char_ngrams: bool | str
    ) -> tuple["TextEncoder", sparse.csr_matrix]:
        """Return the encoder for `texts`, and the texts encoded."""
        words = _Words(texts, tokenizer, _TOKEN_WIDTH)
        size = sum(map(len, texts))
        is_short = size <= _SHORT_TEXT * len(texts)
        if char_ngrams == "auto":
            char_ngrams = size <= (_GRAM_BUDGET_SHORT if is_short else _GRAM_BUDGET_LONG)
        characters, counts = np.unique(
            words.characters() if char_ngrams else [], return_counts=True
        )
        commonest = np.argsort(-counts, kind="stable")[: 2**_BITS - 1]
        alphabet = np.sort(characters[commonest]).astype(np.uint32)
        settings = _TOKEN_WIDTH, list(_GRAM_SIZES), _BITS, list(_SHARES)
        encoder = cls(tokenizer, *settings, is_short, np.unique(words.tokens), alphabet)
        return encoder, encoder._learn_terms(words, len(texts))

    def _learn_terms(self, words: "_Words", n_texts: int) -> sparse.csr_matrix:
        least = 2 if n_texts > _FEW_ROWS else 1
        blocks = []
        for (rows, keys, spread), most in zip(self._occurrences(words), _MAX_TERMS, strict=True):
            columns, terms = pd.factorize(keys, sort=True)
            counts = _count(rows, columns, len(terms), spread, n_texts)
            frequency = np.bincount(counts.indices, minlength=len(terms))
            ranked = np.argsort(-frequency, kind="stable")[:most]
            kept = np.sort(ranked[frequency[ranked] >= least])
            self.terms.append(terms[kept])
            idf = np.log((1 + n_texts) / (1 + frequency[kept])) + 1
            self.idf.append(idf.astype(np.float32))
            blocks.append(counts[:, kept])
        # Only tokens that a kept term mentions are needed later.
        singles, pairs = self.terms[0], np.stack(np.divmod(self.terms[1], len(self.tokens) or 1))
        used = np.union1d(singles, pairs)
        first, second = np.searchsorted(used, pairs)
        self.terms[:2] = np.searchsorted(used, singles), first * len(used) + second
        self.tokens = self.tokens[used]
        return self._weigh(blocks)

    def transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        blocks = []
        words = _Words(texts, self.tokenizer, self.token_width)
        for (rows, keys, spread), terms in zip(self._occurrences(words), self.terms, strict=True):
            columns = _positions(terms, keys)
            known = columns >= 0
            blocks.append(_count(rows[known], columns[known], len(terms), spread, len(texts)))
        return self._weigh(blocks)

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

    def _occurrences(self, words: "_Words") -> Iterable[tuple]:
        """Yield, for each kind of term, rows and integer keys, and how those rows make texts."""
        ids = _positions(self.tokens, words.tokens)[words.token_sequence]
        rows, known = words.token_rows, ids >= 0
        yield rows[known], ids[known], None
        adjacent = (rows[1:] == rows[:-1]) & known[1:] & known[:-1] & self.has_pairs
        yield rows[1:][adjacent], (ids[:-1] * len(self.tokens) + ids[1:])[adjacent], None
        if not len(self.alphabet):
            yield rows[:0], ids[:0], None
            return
        digits = _positions(self.alphabet, words.characters()) + 1
        owner = np.repeat(np.arange(len(words.distinct)), [len(w) + 2 for w in words.distinct])
        keys, valid, found = digits, digits > 0, []
        for size in range(2, max(self.gram_sizes) + 1):
            last = slice(size - 1, None)
            keys = (keys[:-1] << self.bits) + digits[last]
            valid = valid[:-1] & (digits[last] > 0) & (owner[last] == owner[: len(keys)])
            if size in self.gram_sizes:
                found.append((owner[last][valid], keys[valid]))
        yield *map(np.concatenate, zip(*found, strict=True)), words.counts()

    def _weigh(self, blocks: list[sparse.csr_matrix]) -> sparse.csr_matrix:
        for block, idf, share in zip(blocks, self.idf, self.shares, strict=True):
            block.sort_indices()
            block.data = (np.log(block.data) + 1) * idf[block.indices]
            scale_rows(block, share)
        return scale_rows(sparse.hstack(blocks, format="csr"))


class _Words:
    """Texts split at white space, and the tokens of each distinct piece."""

    def __init__(self, texts: Sequence[str], tokenizer: Tokenizer, token_width: int) -> None:
        position = _Numbering()
        pieces = [
            list(map(position.__getitem__, tokenizer.normalise(text).split())) for text in texts
        ]
        self.distinct = list(position)
        self.sequence = np.fromiter(chain.from_iterable(pieces), np.int32)
        self.starts = np.cumsum([0, *map(len, pieces)])

        position = _Numbering()
        parts = tokenizer.split(self.distinct)
        numbers = np.fromiter(map(position.__getitem__, chain.from_iterable(parts)), np.int32)
        self.tokens = np.array(list(position), dtype=f"U{token_width}")
        sizes = np.fromiter(map(len, parts), np.int64)
        lengths = sizes[self.sequence]
        ends = np.cumsum(lengths)
        offsets = np.repeat(np.cumsum(sizes)[self.sequence] - ends, lengths)
        self.token_sequence = numbers[offsets + np.arange(len(offsets))]
        per_text = np.diff(np.append(0, ends)[self.starts])
        self.token_rows = np.repeat(np.arange(len(texts), dtype=np.int32), per_text)

    def characters(self) -> np.ndarray:
        """The code points of the distinct pieces, each between two spaces."""
        padded = "".join(f" {word} " for word in self.distinct)
        return np.frombuffer(padded.encode("utf-32-le", "replace"), np.uint32)

    def counts(self) -> sparse.csr_matrix:
        cells = (np.ones(len(self.sequence), np.float32), self.sequence, self.starts)
        return sparse.csr_matrix(cells, (len(self.starts) - 1, len(self.distinct)))


class _Numbering(dict):
    def __missing__(self, word: str) -> int:
        self[word] = number = len(self)
        return number


def _positions(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's position in the sorted array `known`, or -1."""
    if not len(known):
        return np.full(len(values), -1)
    at = np.searchsorted(known, values).clip(max=len(known) - 1)
    return np.where(known[at] == values, at, -1)


def _count(
    rows: np.ndarray, columns: np.ndarray, width: int, spread: sparse.csr_matrix | None, n_rows: int
) -> sparse.csr_matrix:
    shape = (n_rows if spread is None else spread.shape[1], width)
    counts = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape)
    return counts if spread is None else spread @ counts
