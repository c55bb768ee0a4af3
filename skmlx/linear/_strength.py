"""Choose ``C`` from the scale of the features."""

import numpy as np

_BUDGET = 10.0
_SHARE_LIMIT = 0.5


def automatic_C(variances: np.ndarray, hinge: bool) -> float:
    """Return the C at which the prior on the weights gives margins a variance of about 10.

    The penalty is a Gaussian prior of variance C on each weight, under which a margin has
    variance ``C * sum(variances)``. A feature on a far larger scale than the rest is hardly
    penalised at any C, so it must not set C for all: its term in the sum is capped.
    """
    variances = np.sort(variances[variances > 0])[::-1]
    if len(variances) == 0:
        return 1.0
    # With few features, raise the cap so that the smaller half of them still have a say.
    cap = max(_SHARE_LIMIT, 2 * _BUDGET / len(variances))
    capped = np.arange(min(len(variances), int(_BUDGET / cap) + 1))
    uncapped_variance = np.cumsum(variances[::-1])[::-1][capped]
    # The capped sum is the least of these linear functions of C, so the root is the largest.
    C = float(np.max((_BUDGET - cap * capped) / uncapped_variance))
    # The squared hinge is about eight times as curved as the log loss.
    return max(C / 8 if hinge else C, 1e-100)
