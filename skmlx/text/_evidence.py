"""What the texts of the labels say about rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, SparseDense, count_rows, parts_of, take_rows
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.linear import presence_margins
from skmlx.preprocessing import FeatureEncoder, column_vectors
from skmlx.text._descriptions import LabelTexts
from skmlx.text._logistic import Feature

# Words and character n-grams are matched apart.
N_MATCHES = 2
_MOST_ROWS = 3000


@dataclass(frozen=True, eq=False)
class LabelEvidence:
    """Compares encoded rows with the names and descriptions of the labels.

    A match is the share of a phrase's squared tf-idf length whose terms occur in the row. `terms`
    holds those shares, and its rows run over (phrase or text column, kind of match, label).
    `vectors` holds each label's pretrained vector, divided by the spread of the cosines.
    """

    terms: sparse.csc_array
    log_matches: np.ndarray  # (N_MATCHES, n_labels): log(1 + training rows that match by half)
    is_described: np.ndarray
    vectors: np.ndarray | None = None
    mean_cosine: np.ndarray | None = None

    @classmethod
    def learn(cls, encoder: FeatureEncoder, X: Matrix, texts: LabelTexts) -> Self | None:
        """The evidence for rows from `encoder`; None if the rows or the labels have no text."""
        if not encoder.text_encoders_:
            return None
        n_sparse = _in_parts(X)[0].shape[1]
        variants = [phrases for phrases in texts if any(phrases)]
        blocks = [block for phrases in variants for block in _terms(encoder, phrases, n_sparse)]
        if not blocks:
            return None
        terms = sparse.csc_array(sparse.vstack(list(map(_shares, blocks))), dtype=np.float32)
        n_labels, n_rows = len(texts.names), count_rows(X)
        size = min(n_rows, _MOST_ROWS, 1 + 4 * BATCH_CELLS // terms.shape[0])
        sample = take_rows(X, np.linspace(0, n_rows - 1, size).astype(np.intp))
        matched = (_matches(sample, terms, n_labels) > 0.5).mean(axis=1)
        log_matches = np.log1p(n_rows * matched).astype(np.float32)
        if encoder.embedder_ is None:
            return cls(terms, log_matches, texts.is_described)
        vectors = column_vectors(encoder.embedder_, [texts.joined()] * len(encoder.text_encoders_))
        has_text = np.array([bool(text) for text in texts.joined()])
        vectors[~has_text] = 0
        cosines = _last_columns(sample, vectors.shape[1]) @ vectors.T
        mean = cosines.mean(axis=0)
        spread = max(float(np.std(cosines[:, has_text] - mean[has_text])), 1e-3)
        return cls(terms, log_matches, texts.is_described, vectors / spread, mean / spread)

    def measure(self, X: Matrix) -> np.ndarray:
        """The matches, and with vectors the cosine and its gap to the row's best.

        The shape is (n_measures, n_rows, n_labels). A label without a text has zeros.
        """
        matches = _matches(X, self.terms, len(self.is_described))
        if self.vectors is None:
            return matches
        cosines, has_text = _last_columns(X, self.vectors.shape[1]) @ self.vectors.T, self._has_text
        best = cosines.max(axis=1, keepdims=True, where=has_text, initial=-1e9)
        return np.concatenate([matches, [cosines - self.mean_cosine, (cosines - best) * has_text]])

    def features(self, measures: np.ndarray, labels: Any) -> list[Feature]:
        """The features of cells that have these `measures`, in the columns `labels`.

        Each comes with the weight that it has before any row is seen, in a model without scores.
        """
        matches = measures[:N_MATCHES]
        log_matches = self.log_matches[:, labels].reshape(N_MATCHES, *[1] * (matches.ndim - 2), -1)
        clear = np.maximum(3 * matches - 1, 0)
        by_kind = [(2 * matches, 0.3), (clear, 0.5), (matches > 0.99, 0)]
        # A name that many rows mention says less than a rare one.
        by_kind += [(clear * (log_matches / 3), 0), (log_matches, 0)]
        features = [(each[kind], prior) for kind in range(N_MATCHES) for each, prior in by_kind]
        if self.mean_cosine is not None:
            cosine, gap = measures[N_MATCHES:]
            has_text = self._has_text
            mean = (self.mean_cosine - self.mean_cosine[has_text].mean()) * has_text
            features += [(cosine, 0.7), (gap, 0.3), (mean[labels], 0)]
        return features

    @property
    def log_mentions(self) -> np.ndarray:
        """For each label, log(1 + the training rows that hold its words)."""
        return self.log_matches[0]

    def check_state(self) -> None:
        n_labels = len(self.is_described)
        if self.terms.format != "csc" or self.terms.shape[0] % (N_MATCHES * n_labels):
            raise ValueError(f"The terms of the labels' names do not fit {n_labels} labels.")

    @property
    def _has_text(self) -> np.ndarray:
        """A label without a text has a vector of zeros."""
        return np.asarray(self.mean_cosine) != 0


def _terms(encoder: FeatureEncoder, phrases: list[str], n_sparse: int) -> list[sparse.csr_matrix]:
    """The phrases' words and n-grams in each text column. Those columns end the sparse part."""
    blocks, start = [], n_sparse - sum(sum(text.widths) for text in encoder.text_encoders_)
    for text in encoder.text_encoders_:
        rows, (n_words, _) = text.transform(phrases), text.widths
        for part in rows[:, :n_words], rows[:, n_words:]:
            cells = part.data, part.indices + start, part.indptr
            blocks.append(sparse.csr_matrix(cells, (len(phrases), n_sparse)))
            start += part.shape[1]
    return blocks


def _shares(phrases: sparse.csr_matrix) -> sparse.csr_matrix:
    squares = phrases.power(2)
    return sparse.diags(1 / np.maximum(np.ravel(squares.sum(axis=1)), 1e-30)) @ squares


def _matches(X: Matrix, terms: sparse.csc_array, n_labels: int) -> np.ndarray:
    """Each label's best match in any of its phrases and any text column."""
    shares = presence_margins(_in_parts(X)[0], terms).astype(np.float32)
    by_variant = shares.reshape(len(shares), -1, N_MATCHES, n_labels)
    best = by_variant[:, 0] if by_variant.shape[1] == 1 else by_variant.max(axis=1)
    return best.swapaxes(0, 1)


def _in_parts(X: Matrix) -> tuple[Any, ...]:
    return parts_of(X.in_parts() if isinstance(X, SparseDense) else X)


def _last_columns(X: Matrix, width: int) -> np.ndarray:
    last = _in_parts(X)[-1][:, -width:]
    return last if isinstance(last, np.ndarray) else last.toarray()
