"""The directions in the features along which the labels vary most."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skmlx._data.labels import read_labels
from skmlx._runtime.checks import check_integer, check_real


class DiscriminantMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Reduced-rank ridge regression: the principal components of the fitted labels.

    Related labels, such as those of one branch of a hierarchy, depend on the same few directions,
    which they find together. Distances between rows then reflect the labels, and a tree can split
    on a mixture of features. The variances of these components sum to 1.

    Parameters
    ----------
    n_components : int, default=32
        Most directions to keep.
    n_principal : int, default=0
        Most principal components of the features to add, each scaled to a variance of 1.
    alpha : float, default=0.5
        What is added to the variance of each feature, as a share of their mean variance.
    passthrough : bool, default=False
        Whether the features themselves follow the components.

    Attributes
    ----------
    components_ : ndarray of shape (n_directions, n_features)
        The directions, strongest first, and then the principal ones.

    Examples
    --------
    >>> X, Y = [[1, 1], [1, -1], [-1, 1], [-1, -1]], [[1, 1], [1, 1], [0, 0], [0, 0]]
    >>> abs(DiscriminantMap(1).fit(X, Y).components_).round(2).tolist()
    [[1.0, 0.0]]
    """

    n_features_in_: int
    feature_names_in_: np.ndarray
    mean_: np.ndarray
    components_: np.ndarray

    def __init__(
        self,
        n_components: int = 32,
        *,
        n_principal: int = 0,
        alpha: float = 0.5,
        passthrough: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_principal = n_principal
        self.alpha = alpha
        self.passthrough = passthrough

    def fit(self, X: Any, y: Any) -> Self:
        """Find the directions in the dense `X`. A cell with NaN counts as its label's mean."""
        check_integer("n_principal", self.n_principal, 0)
        check_integer("n_components", self.n_components, 0 if self.n_principal else 1)
        check_real("alpha", self.alpha)
        X, labels = validate_data(self, X, dtype=[np.float64, np.float32]), read_labels(y)
        self.mean_ = X.mean(axis=0, dtype=np.float64)
        centred = X - self.mean_
        covariance, with_labels = centred.T @ centred / len(X), labels.on.T @ centred
        if labels.missing is not None:
            with_labels += labels.prior()[:, None] * (labels.missing.T @ centred)
        variances, axes = np.linalg.eigh(covariance)
        whitening = axes / np.sqrt(variances + self.alpha * (variances.mean() or 1))
        whitened = with_labels @ whitening
        _, strengths, directions = np.linalg.svd(whitened, full_matrices=False)
        components = (strengths[:, None] * directions)[: self.n_components] @ whitening.T
        total_variance = np.sum(components @ covariance * components)
        # An axis along which the features do not vary would only magnify rounding errors.
        scales = np.sqrt(np.maximum(variances, 1e-6 * (variances.mean() or 1)))
        principal = (axes / scales).T[::-1][: self.n_principal]
        self.components_ = np.vstack([components / (np.sqrt(total_variance) or 1), principal])
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the components of each row, in the precision of `X`."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        components = ((X - self.mean_) @ self.components_.T).astype(X.dtype)
        return np.hstack([components, X]) if self.passthrough else components

    @property
    def _n_features_out(self) -> int:
        return len(self.components_) + (self.n_features_in_ if self.passthrough else 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
