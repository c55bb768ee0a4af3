"""Divide the encoding of a text among its words, by encoding them on their own."""

import html
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import nnls

from skmlx.preprocessing import default_tokenizer

# A character n-gram can span this many tokens, in a script that is written without spaces.
_LONGEST_RUN = 4
# Of a longer text, the vector stays whole: it says little of any one word.
_MOST_WORDS_IN_A_VECTOR = 200

Encode = Callable[[list[str]], sparse.csr_array]


class Words:
    """The distinct tokens of a text, whatever their case, each as it is first written."""

    def __init__(self, text: str) -> None:
        tokenizer = default_tokenizer()
        if re.search(tokenizer.html_sign, text):
            text = re.sub(tokenizer.markup, " ", text)
        self.text = html.unescape(text)
        # A full stop or comma is no token, but is part of the n-grams of the word before it.
        self.found = list(re.finditer(rf"({tokenizer.pattern})[.,]?", self.text))
        keys = np.array([match[1].casefold() for match in self.found], object)
        self.word_of = pd.factorize(keys)[0]
        _, first, counts = np.unique(self.word_of, return_index=True, return_counts=True)
        self.spellings, self.counts = [self.found[at][1] for at in first], counts.tolist()

    def parts(self, cells: np.ndarray, n_terms: int, encode: Encode) -> sparse.csr_array:
        """Each word's part of the encoded `cells`: `n_terms` of tf-idf, then a dense vector."""
        if not self.found:
            return sparse.csr_array((0, len(cells)))
        terms = self._term_parts(cells[:n_terms], lambda texts: encode(texts)[:, :n_terms])
        vector = self._vector_parts(cells[n_terms:], lambda texts: encode(texts)[:, n_terms:])
        return sparse.csr_array(sparse.hstack([terms, vector]))

    def _term_parts(self, cells: np.ndarray, encode: Encode) -> sparse.csr_array:
        """Share each term equally among the shortest runs of words that have it.

        So a word gets its character n-grams, and half of each pair that it is in.
        """
        n_found = len(self.found)
        occurrences = sparse.csr_array((np.ones(n_found), (self.word_of, np.arange(n_found))))
        parts, is_open = sparse.csr_array((len(self.spellings), len(cells))), cells != 0
        for length in range(1, min(_LONGEST_RUN, n_found) + 1):
            if not is_open.any():
                break
            ends = zip(self.found, self.found[length - 1 :], strict=False)
            runs = [self.text[first.start() : last.end()] for first, last in ends]
            members = sum(sparse.eye_array(n_found, len(runs), k=-step) for step in range(length))
            claims = occurrences @ members @ (encode(runs) != 0).multiply(is_open)
            totals = claims.sum(axis=0)
            parts = parts + claims.multiply(cells / np.maximum(totals, 1))
            is_open &= totals == 0
        return parts

    def _vector_parts(self, vector: np.ndarray, encode: Encode) -> sparse.csr_array:
        """Write the vector, as nearly as can be, as a positive sum of the words' own vectors."""
        n_words = len(self.spellings)
        if not vector.any() or n_words > _MOST_WORDS_IN_A_VECTOR:
            return sparse.csr_array((n_words, len(vector)))
        own = encode(self.spellings).toarray().astype(np.float64)
        shares, _ = nnls(own.T, vector, maxiter=100 * n_words)
        return sparse.csr_array(shares[:, None] * own)
