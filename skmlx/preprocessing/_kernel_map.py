"""Features on which a linear model acts as a kernel model."""

from typing import Any, Literal, Self

import numpy as np
from scipy.linalg import lapack
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from skmlx._runtime.checks import Seed, check_integer, check_option, check_real, make_rng
from skmlx._runtime.jit import bare_kernel

# Added to the diagonal, so that landmarks which nearly coincide do not magnify rounding errors.
_JITTER = 1e-4
_BATCH_ROWS = 1024
# So many landmarks stay in the cache while all rows of a batch are compared with them.
_LANDMARK_BLOCK = 256


class KernelMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The Nyström map: features whose dot products approximate a kernel.

    It differs from scikit-learn's ``Nystroem`` by a rotation, which a linear model with an L2
    penalty does not notice, and is much faster: a Cholesky factor takes the place of an SVD.

    Parameters
    ----------
    kernel : {"rbf", "laplacian"}, default="rbf"
        ``exp(-gamma * distance)``, with the squared Euclidean or the Manhattan distance.
    gamma : float, default=None
        None means ``1 / n_features``.
    n_components : int, default=1000
        Most training rows to take as landmarks. Each gives one feature.
    random_state : int, default=None
        Seed for the choice of landmarks.

    Examples
    --------
    >>> features = KernelMap(gamma=1.0).fit_transform([[0.0], [1.0]])
    >>> (features @ features.T).round(2).tolist()
    [[1.0, 0.37], [0.37, 1.0]]
    """

    n_features_in_: int
    feature_names_in_: np.ndarray
    center_: np.ndarray
    landmarks_: np.ndarray  # (n_features, n_landmarks), centred
    gamma_: float
    whitening_: np.ndarray  # upper triangular

    def __init__(
        self,
        kernel: Literal["rbf", "laplacian"] = "rbf",
        *,
        gamma: float | None = None,
        n_components: int = 1000,
        random_state: Seed = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the landmarks from the rows of the dense matrix `X`, and factor their kernel."""
        check_option("kernel", self.kernel, ["rbf", "laplacian"])
        check_integer("n_components", self.n_components)
        if self.gamma is not None:
            check_real("gamma", self.gamma)
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        landmarks = X[make_rng(self.random_state).permutation(len(X))[: self.n_components]]
        self.gamma_ = 1 / X.shape[1] if self.gamma is None else float(self.gamma)
        self.center_ = landmarks.mean(axis=0, dtype=np.float64)
        self.landmarks_ = np.ascontiguousarray((landmarks - self.center_).T, np.float32)
        gram = self._similarities(landmarks).astype(np.float64)
        gram[np.diag_indices_from(gram)] += _JITTER
        inverse, _ = lapack.dtrtri(np.linalg.cholesky(gram).T, overwrite_c=True)
        self.whitening_ = np.ascontiguousarray(inverse, np.float32)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return an array of shape (n_rows, n_landmarks), in the precision of `X`."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        whitening = self.whitening_.astype(X.dtype, copy=False)
        features = np.empty((len(X), len(whitening)), X.dtype)
        for rows in gen_batches(len(X), _BATCH_ROWS):
            similarities = self._similarities(X[rows]).astype(X.dtype, copy=False)
            # Block by block, to skip the zeros below the diagonal.
            for block in gen_batches(len(whitening), _LANDMARK_BLOCK):
                above = slice(block.stop)
                features[rows, block] = similarities[:, above] @ whitening[above, block]
        return features

    def check_state(self) -> None:
        n_landmarks = len(self.whitening_)
        shapes = self.center_.shape, self.landmarks_.shape, self.whitening_.shape
        n_features = self.n_features_in_
        if shapes != ((n_features,), (n_features, n_landmarks), (n_landmarks, n_landmarks)):
            raise ValueError("the landmarks of the kernel map do not fit its features")

    @property
    def _n_features_out(self) -> int:
        return len(self.whitening_)

    def _similarities(self, X: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(X - self.center_, np.float32)
        values = np.zeros((len(rows), self.landmarks_.shape[1]), np.float32)
        _add_distances(rows, self.landmarks_, self.kernel == "rbf", values)
        values *= -self.gamma_
        # Far smaller values would lead to subnormal numbers, which are slow.
        return np.exp(np.maximum(values, -30, out=values), out=values)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@bare_kernel
def _add_distances(X: np.ndarray, landmarks: np.ndarray, squared: bool, out: np.ndarray) -> None:
    for start in range(0, out.shape[1], _LANDMARK_BLOCK):
        for row in range(len(X)):
            sums = out[row, start : start + _LANDMARK_BLOCK]
            for feature in range(X.shape[1]):
                value, others = X[row, feature], landmarks[feature, start : start + _LANDMARK_BLOCK]
                for at in range(len(sums)):
                    gap = abs(value - others[at])
                    sums[at] += gap * gap if squared else gap
