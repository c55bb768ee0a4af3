"""Losses from logits: one value for each cell, or for each row if the classes are exclusive."""

from typing import Any

from skmlx.neural._backend import tf

# The probability below which the asymmetric loss ignores a label that is off.
_MARGIN = 0.05


def cell_losses(logits: Any, targets: Any, loss: str, gamma: float, exclusive: bool) -> Any:
    """With p the probability of the truth, cross-entropy is -log p and focal -(1 - p)^gamma log p.

    The asymmetric loss is cross-entropy for a label that is on. For one that is off it is
    -q^gamma log(1 - q), where q is the label's probability less a margin, and at least 0.
    """
    if exclusive:
        entropy = -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1, keepdims=True)
    else:
        entropy = tf.nn.softplus(logits * (1 - 2 * targets))
    if loss == "focal":
        return _power(-tf.math.expm1(-entropy), gamma) * entropy
    if loss == "asymmetric":
        excess = tf.nn.relu(tf.sigmoid(logits) - _MARGIN)
        return tf.where(targets > 0, entropy, -_power(excess, gamma) * tf.math.log1p(-excess))
    return entropy


def _power(base: Any, exponent: float) -> Any:
    # At 0 the gradient is infinite for exponents below 1.
    return tf.pow(tf.maximum(base, 1e-12), exponent)
