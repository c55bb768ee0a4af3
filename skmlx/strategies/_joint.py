"""What the strategies that score whole label sets have in common."""

from scipy import sparse
from sklearn.utils.metaestimators import available_if

from skmlx._data.features import Features
from skmlx._data.labels import CONSTANT_MARGIN, LabelSpace
from skmlx._meta import (
    MetaEstimator,
)
from skmlx.strategies._label_sets import likely


class JointModel(MetaEstimator):
    """A wrapper that knows the probability of a label set, and not just of each label."""

    negligible_: float  # a set is left out if it is this much less likely than the likeliest
    constant_margin_: float

    @available_if(lambda self: self._has_probabilities())
    def predict_set_proba(self, X: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return label sets, (n_sets, n_labels), and their probabilities, (n_rows, n_sets).

        Both are sparse. Each row holds its likeliest sets, and sums to 1.
        """
        X = self._check_prediction_data(X)
        if not self.label_space_.is_classes:
            return self._set_probabilities(X)
        sets_of_one = sparse.eye_array(self.n_labels_, dtype=bool, format="csr")
        return sets_of_one, likely(self.predict_proba(X), self.negligible_)

    def _remember_labels(self, space: LabelSpace) -> None:
        super()._remember_labels(space)
        self.negligible_, self.constant_margin_ = 1e-6, CONSTANT_MARGIN

    def _set_probabilities(self, X: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The same for checked features, which are not yet cut into batches."""
        raise NotImplementedError
