"""Make the Keras optimizer and metrics that the user asked for."""

from typing import Any

from skmlx.neural._backend import fresh, keras, tf
from skmlx.neural._settings import StepSettings

_ADAM_LEARNING_RATE = 0.002


class FusedAdam(keras.optimizers.Adam):
    """Adam with one pass over each weight matrix, where Keras's own makes about ten."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations, variable.dtype) + 1
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=tf.pow(tf.constant(self.beta_1, variable.dtype), step),
            beta2_power=tf.pow(tf.constant(self.beta_2, variable.dtype), step),
            lr=tf.cast(learning_rate, variable.dtype),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )


def make_optimizer(settings: StepSettings, variables: list[Any]) -> Any:
    """Return a new optimizer for `variables`; the user's instance is only a pattern."""
    if settings.optimizer == "adam":
        optimizer = FusedAdam(_ADAM_LEARNING_RATE)
    else:
        optimizer = fresh(settings.optimizer, keras.optimizers)
    if settings.learning_rate is not None:
        optimizer.learning_rate = settings.learning_rate
    if settings.weight_decay:
        optimizer.weight_decay = settings.weight_decay
        # Decay would pull a rare label's bias away from its prior.
        optimizer.exclude_from_weight_decay([v for v in variables if len(v.shape) < 2])
    optimizer.build(variables)
    return optimizer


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
