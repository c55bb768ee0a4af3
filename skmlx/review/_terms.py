"""Describe rows of any kind by terms, such as words, that a batch can cover."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from skmlx._data.features import Features
from skmlx.preprocessing import FeatureEncoder

_LANDMARKS, _NEAREST = 1000, 10


def terms_of(X: Features, proba: np.ndarray, rng: np.random.Generator) -> sparse.csr_array:
    """Return non-negative rows of at most unit length, in terms that two or more rows have.

    The model's own features would not do: they lack the words that it has yet to see.
    """
    features = _encoded(X, proba)
    terms = abs(features) if sparse.issparse(features) else _nearest_landmarks(features, rng)
    terms = sparse.csr_array(normalize(terms), dtype=np.float32)
    terms.eliminate_zeros()
    return terms[:, np.flatnonzero(np.bincount(terms.indices) > 1)]


def _encoded(X: Features, proba: np.ndarray) -> Any:
    if isinstance(X, np.ndarray) and X.ndim > 2:
        X = X.reshape(len(X), -1)
    encoder = FeatureEncoder(char_ngrams=False, day_first=True, densify=True)
    try:
        with config_context(transform_output="default"):
            return encoder.fit_transform(X)
    except ValueError:
        # Only the model can read these rows, as with the paths of images.
        return proba


def _nearest_landmarks(X: np.ndarray, rng: np.random.Generator) -> sparse.csr_matrix:
    """Measurements have no terms, so a row's are the sampled rows that lie nearest to it."""
    landmarks = X[rng.permutation(len(X))[:_LANDMARKS]]
    n_nearest = min(_NEAREST, 1 + len(landmarks) // 20)
    return NearestNeighbors(n_neighbors=n_nearest).fit(landmarks).kneighbors_graph(X)
