"""Make the Keras optimizer and metrics that the user asked for."""

from typing import Any

from skmlx.neural._backend import fresh, keras, tf
from skmlx.neural._settings import (
    ADAGRAD_EPSILON,
    ADAGRAD_PER_ADAM_RATE,
    ADAM_EPSILON,
    ADAM_LEARNING_RATE,
    BETA_1,
    BETA_2,
    StepSettings,
    undecayed_names,
)


class FusedAdam(keras.optimizers.Optimizer):
    """Adam with one pass over each weight matrix, where Keras's own makes about ten."""

    kind = "fused_adam"

    def build(self, variables: list[Any]) -> None:
        super().build(variables)
        self._means = [self.add_variable_from_reference(v, "mean") for v in variables]
        self._squares = [self.add_variable_from_reference(v, "square") for v in variables]

    def apply(self, gradients: list[Any], trainable_variables: list[Any]) -> None:
        # Keras's own method registers a gradient function for good in every graph that calls it.
        step = tf.cast(self.iterations.assign_add(1), tf.float32)
        rate = tf.convert_to_tensor(self.learning_rate)
        parts = zip(gradients, trainable_variables, self._means, self._squares, strict=True)
        for gradient, variable, mean, square in parts:
            if gradient is None:
                continue
            if self.weight_decay and _decays(variable):
                variable.assign(variable * tf.cast(1 - rate * self.weight_decay, variable.dtype))
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=tf.cast(BETA_1**step, variable.dtype),
                beta2_power=tf.cast(BETA_2**step, variable.dtype),
                lr=tf.cast(rate, variable.dtype),
                beta1=BETA_1,
                beta2=BETA_2,
                epsilon=ADAM_EPSILON,
                grad=tf.convert_to_tensor(gradient),
            )
            if variable.constraint is not None:
                variable.assign(variable.constraint(variable))


class BagAdam(FusedAdam):
    """Adam, but row-wise Adagrad for the first kernel, of which a sparse batch uses few lines.

    Only those lines move, and rare features are learnt in fewer epochs.
    """

    kind = "row_adagrad_adam"

    def build(self, variables: list[Any]) -> None:
        super().build(variables[1:])
        self._kernel = variables[0].value
        self._sums = self.add_variable(variables[0].shape[:1], dtype=variables[0].dtype, name="sum")

    def update_kernel(self, gradient: Any, lines: Any) -> None:
        """Take a step on these `lines` of the first kernel, or on all if that is None."""
        rate = ADAGRAD_PER_ADAM_RATE * tf.convert_to_tensor(self.learning_rate)
        squares, sums = tf.reduce_mean(tf.square(gradient), axis=1), self._sums.value
        if lines is None:
            totals = sums.assign_add(squares)
        else:
            totals = sums.sparse_read(lines) + squares
            sums.scatter_update(tf.IndexedSlices(totals, lines))
        change = gradient * (rate / (tf.sqrt(totals) + ADAGRAD_EPSILON))[:, None]
        if lines is None:
            self._kernel.assign_sub(change)
        else:
            self._kernel.scatter_sub(tf.IndexedSlices(change, lines))


def make_optimizer(settings: StepSettings, model: Any) -> Any:
    """Return a new optimizer for `model`; the user's instance is only a pattern."""
    if settings.optimizer in ("auto", "adam"):
        optimizer = (BagAdam if settings.adagrad else FusedAdam)(learning_rate=ADAM_LEARNING_RATE)
    else:
        optimizer = fresh(settings.optimizer, keras.optimizers)
    inner: Any = getattr(optimizer, "inner_optimizer", optimizer)
    biases = []
    if settings.weight_decay:
        inner.weight_decay = settings.weight_decay
        biases = [variable for variable in model.trainable_variables if not _decays(variable)]
    inner.exclude_from_weight_decay(biases, undecayed_names(settings.optimizer))
    if model.dtype_policy.name == "mixed_float16" and inner is optimizer:
        optimizer = keras.optimizers.LossScaleOptimizer(inner)  # as Model.compile does
    optimizer.build(model.trainable_variables)
    return optimizer


def _decays(variable: Any) -> bool:
    # Decay would pull a rare label's bias away from its prior.
    return len(variable.shape) > 1


def make_metric(given: Any, n_columns: int, exclusive: bool) -> Any:
    """Return a new metric, with its variables made."""
    if given in ("accuracy", "acc"):
        # Keras would take several sigmoid outputs for classes, and compare only the best one.
        kind = keras.metrics.CategoricalAccuracy if exclusive else keras.metrics.BinaryAccuracy
        return kind(name=given)
    metric = fresh(given, keras.metrics)
    if not isinstance(metric, keras.Metric):
        metric = keras.metrics.MeanMetricWrapper(metric, name=metric.__name__)
    if isinstance(given, str):
        metric.name = given
    metric.update_state(tf.zeros((1, n_columns)), tf.zeros((1, n_columns)))
    return metric
