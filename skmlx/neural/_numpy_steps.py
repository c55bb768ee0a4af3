"""The training steps of `KerasSteps` for the default kind of network, without TensorFlow.

On a CPU, importing TensorFlow and tracing a graph take longer than most of these fits, and its
sparse operations copy every line of the first kernel that a batch uses several times.
"""

from collections.abc import Sequence
from math import sqrt
from typing import Any

import numpy as np

from skmlx._kernels.lanes import aligned_parts, aligned_zeros
from skmlx.neural._architecture import Architecture
from skmlx.neural._examples import Chunk
from skmlx.neural._network import float_variables
from skmlx.neural._settings import (
    ADAGRAD_PER_ADAM_RATE,
    ADAM_LEARNING_RATE,
    BETA_1,
    BETA_2,
    StepSettings,
)
from skmlx.neural._updates import (
    Rows,
    Transposer,
    adagrad_step,
    adam_step,
    relu_gradient,
    sparse_product,
)

# Probabilities below e to the minus this would only lead to subnormal numbers, which are slow.
_LARGEST_EXPONENT = 30


class NumpySteps:
    """Relu layers under cross-entropy, trained by Adam, or by Adagrad on a sparse first layer."""

    metrics: Sequence[Any] = ()

    def __init__(self, architecture: Architecture, settings: StepSettings) -> None:
        self.architecture, self.settings = architecture, settings
        shapes = architecture.dense_shapes
        by_adagrad, by_adam = (shapes[:1], shapes[1:]) if settings.adagrad else ([], shapes)
        # Adam's weights, gradients and two moments are a vector each, so that a step is one call.
        vectors, parts = zip(*(aligned_parts(*by_adam) for _ in range(4)), strict=True)
        weights, self._gradients, means, squares = parts
        self._adam_vectors = vectors
        self._weights = [*(aligned_zeros(*shape) for shape in by_adagrad), *weights]
        self._sums = [np.zeros(n_lines, np.float32) for n_lines, _ in by_adagrad]
        self._accumulators = [*means, *squares, *self._sums]
        self._transpose = Transposer(architecture.input_shape[0])
        self._dropout_scale = np.float32(1 / (1 - architecture.dropout))
        self._n_steps, self.learning_rate = 0, ADAM_LEARNING_RATE
        self._optimizer_kind = "row_adagrad_adam" if settings.adagrad else "fused_adam"

    def restart(self, variables: list[Any], optimizer_state: dict[str, list[Any]]) -> None:
        self.set_weights(float_variables(variables))
        if self._optimizer_kind in optimizer_state:
            n_steps, rate, *accumulators = optimizer_state[self._optimizer_kind]
            self._n_steps, self.learning_rate = int(n_steps), float(rate)
            _copy(accumulators, self._accumulators)
        if self.settings.learning_rate is not None:
            self.learning_rate = self.settings.learning_rate

    def optimizer_state(self) -> dict[str, list[Any]]:
        """The state as the Keras optimizer lists it, so that either can go on from the other."""
        counters = [np.array(self._n_steps), np.array(self.learning_rate)]
        return {self._optimizer_kind: [*counters, *self._accumulators]}

    def variables(self) -> list[np.ndarray]:
        return self.architecture.dense_variables(self._weights)

    def copy_weights(self) -> list[np.ndarray]:
        return [values.copy() for values in self._weights]

    def set_weights(self, weights: list[np.ndarray]) -> None:
        _copy(weights, self._weights)

    def finalize(self) -> None:
        """Adam keeps no average of the weights that would now replace them."""

    def run(self, chunk: Chunk, batch_size: int, total: float, training: bool) -> float:
        X: Any = Rows.of(chunk.features) if self.settings.sparse_input else chunk.features
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports divergence
            for start in range(0, len(chunk.targets), batch_size):
                rows = slice(start, start + batch_size)
                if self.settings.sparse_input:
                    inputs = X._replace(starts=X.starts[start : rows.stop + 1])
                else:
                    inputs = X[rows]
                masks = [mask[rows] for mask in chunk.dropout_masks]
                *hidden, logits = self._forward(inputs, masks)
                losses, delta = self._cross_entropy(logits, chunk.targets[rows])
                losses *= chunk.weights[rows]
                total += float(losses.sum()) / losses.shape[1]
                if training:
                    delta *= chunk.weights[rows] / losses.size
                    self._backward(inputs, hidden, delta, losses.size)
        return total

    def _forward(self, inputs: Any, masks: list[np.ndarray]) -> list[np.ndarray]:
        """Return the output of each hidden layer, and then the logits."""
        kernel, bias, *rest = self._weights
        if isinstance(inputs, Rows):
            values = np.empty((len(inputs.starts) - 1, len(bias)), np.float32)
            sparse_product(inputs, kernel, values, np.arange(len(values)))
        else:
            values = inputs @ kernel
        values += bias
        outputs = [values]
        for depth, (kernel, bias) in enumerate(zip(rest[::2], rest[1::2], strict=True)):
            np.maximum(values, 0, out=values)
            if masks:
                values *= masks[depth]
                values *= self._dropout_scale
            values = values @ kernel
            values += bias
            outputs.append(values)
        return outputs

    def _cross_entropy(self, logits: np.ndarray, targets: np.ndarray) -> tuple[Any, Any]:
        """Return the loss of each cell, or of each row of classes, and its gradient."""
        if self.architecture.exclusive:
            logits -= logits.max(axis=1, keepdims=True)
            powers = np.exp(np.maximum(logits, -_LARGEST_EXPONENT))
            totals = powers.sum(axis=1, keepdims=True)
            losses = np.log(totals) - (targets * logits).sum(axis=1, keepdims=True)
            return losses, powers / totals - targets
        # With m the margin of the wrong answer, the loss is log(1 + e^m), which is m if m is large.
        signs = 1 - 2 * targets
        margins = logits * signs
        odds = np.exp(np.minimum(np.maximum(margins, -_LARGEST_EXPONENT), _LARGEST_EXPONENT))
        totals = 1 + odds
        return np.maximum(np.log(totals), margins), signs * odds / totals

    def _backward(self, inputs: Any, hidden: list[Any], delta: np.ndarray, n_losses: int) -> None:
        """Take a step, given the gradient `delta` of the mean loss with respect to the logits."""
        kernels, gradients = self._weights[::2], list(self._gradients)
        for outputs, kernel in zip(reversed(hidden), reversed(kernels), strict=False):
            delta.sum(axis=0, out=gradients.pop())
            np.matmul(outputs.T, delta, out=gradients.pop())
            delta = delta @ kernel.T
            relu_gradient(delta, outputs, self._dropout_scale)
        delta.sum(axis=0, out=gradients.pop())
        if self.settings.adagrad:
            delta *= n_losses
            rate = np.float32(ADAGRAD_PER_ADAM_RATE * self.learning_rate)
            buffer = np.empty_like(delta[0])
            adagrad_step(kernels[0], self._sums[0], *self._transpose(inputs), delta, rate, buffer)
        elif self.settings.sparse_input:
            used, transposed = self._transpose(inputs)
            gradients[0].fill(0)
            sparse_product(transposed, delta, gradients[0], used)
        else:
            np.matmul(inputs.T, delta, out=gradients[0])
        self._adam()

    def _adam(self) -> None:
        if self.settings.weight_decay:
            for kernel in self._weights[::2]:
                kernel *= 1 - self.learning_rate * self.settings.weight_decay
        self._n_steps += 1
        correction = sqrt(1 - BETA_2**self._n_steps) / (1 - BETA_1**self._n_steps)
        adam_step(*self._adam_vectors, np.float32(self.learning_rate * correction))


def _copy(sources: list[np.ndarray], targets: list[np.ndarray]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[:] = source
