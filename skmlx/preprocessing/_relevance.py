"""Keep what the labels do not depend on from moving a model's predictions on later rows."""

import numpy as np
from scipy import sparse, special

from skmlx._data.labels import Labels
from skmlx.preprocessing._scaling import Scaling

_SIGNIFICANCE = 0.01
# In standard deviations: where a tail starts, and how far a long one reaches.
_TAIL, _LONG_TAIL = 1.5, 2.5
# Among more numbers than this, one column has little say.
_MAX_COLUMNS = 100
_MIN_VALUES = 10


def labels_depend_on(codes: np.ndarray, labels: Labels) -> bool:
    """A G-test of each label's independence of a category, with Bonferroni's correction."""
    members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    on = (members @ labels.on).toarray()
    annotated = np.bincount(codes)[:, None]
    if labels.missing is not None:
        annotated = annotated - (members @ labels.missing).toarray()
    expected = annotated * labels.prior()
    terms = special.rel_entr(on, expected) + special.rel_entr(annotated - on, annotated - expected)
    least = special.chdtrc(len(on) - 1, 2 * terms.sum(axis=0).max(initial=0))
    return bool(least * labels.shape[1] < _SIGNIFICANCE)


def bounded_scaling(numbers: np.ndarray, labels: Labels | None) -> Scaling:
    """Standardise within the training range, less any long upper tail that tells nothing.

    A count that grows leaves every later row at the end of such a tail, many deviations out,
    where even a weight that is only noise would decide.
    """
    scaling = Scaling.standard(numbers)
    if labels is None or numbers.shape[1] > _MAX_COLUMNS:
        return scaling
    # A column without values has no limits, and so gives NaN.
    with np.errstate(invalid="ignore"):
        lowest, highest = scaling.apply(np.array([scaling.low, scaling.high]))
    high = scaling.high.copy()
    for at in np.flatnonzero(highest > np.maximum(_LONG_TAIL, -1.5 * lowest)):
        start = scaling.center[at] + _TAIL / scaling.scale[at]
        is_scale = len(np.unique(numbers[:, at])) > _MIN_VALUES
        if is_scale and not labels_depend_on((numbers[:, at] > start).astype(np.intp), labels):
            high[at] = start
    return scaling.limited(scaling.low, high)
