"""Many training steps in one call of a TensorFlow graph.

Between two steps ``Model.fit`` returns to Python, which for a small network takes far longer than
the step. The graph is not given to XLA: that needs 0.3 s for each new shape and never frees it.
"""

import threading
from contextlib import nullcontext
from typing import Any

import numpy as np

from skmlx._data.features import rows_of
from skmlx.neural._architecture import Architecture
from skmlx.neural._backend import HAS_GPU, keras, tf
from skmlx.neural._examples import Chunk
from skmlx.neural._layers import Built, assign, read, trace
from skmlx.neural._losses import make_loss
from skmlx.neural._optimizer import make_metric, make_optimizer
from skmlx.neural._settings import StepSettings

_CACHED_MODELS = 8
_CACHED_WEIGHTS = 2**24
_SMALL_NETWORK = 2**17
# With fewer features, picking out those of a batch costs more than updating them all.
_WIDE_INPUT = 4096


class KerasSteps:
    """A model, its optimizer and metrics, and the graphs that train and evaluate it."""

    def __init__(self, built: Built, architecture: Architecture, settings: StepSettings) -> None:
        self.model, self._chain = built
        self.architecture, self.settings = architecture, settings
        self._cell_losses = make_loss(settings, architecture)
        self.n_weights = self.model.count_params()
        self.optimizer = make_optimizer(settings, self.model)
        self._optimizer_kind = getattr(self.optimizer, "kind", type(self.optimizer).__name__)
        self._initial_state = read(self.optimizer.variables)
        n_columns = 1 if settings.partly_annotated else architecture.n_outputs
        self.metrics = [make_metric(m, n_columns, architecture.exclusive) for m in settings.metrics]
        self._graphs: dict[bool, Any] = {}
        # Handing tiny operations to other threads costs more than doing them.
        small = architecture.kind == "dense" and self.n_weights < _SMALL_NETWORK
        self._serial = small and not HAS_GPU

    def restart(self, variables: list[Any], optimizer_state: dict[str, list[Any]]) -> None:
        assign(self.model.variables, variables)
        state = optimizer_state.get(self._optimizer_kind, self._initial_state)
        assign(self.optimizer.variables, state)
        if self.settings.learning_rate is not None:
            self.optimizer.learning_rate = self.settings.learning_rate

    def optimizer_state(self) -> dict[str, list[Any]]:
        return {self._optimizer_kind: read(self.optimizer.variables)}

    @property
    def learning_rate(self) -> float:
        return float(self.optimizer.learning_rate)

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self.optimizer.learning_rate = rate

    def variables(self) -> list[np.ndarray]:
        return read(self.model.variables)

    def copy_weights(self) -> list[np.ndarray]:
        return read(self.model.weights)

    def set_weights(self, weights: list[np.ndarray]) -> None:
        assign(self.model.weights, weights)

    def finalize(self) -> None:
        self.optimizer.finalize_variable_values(self.model.trainable_variables)

    def run(self, chunk: Chunk, batch_size: int, total: float, training: bool) -> float:
        if training not in self._graphs:
            graph = self._trace(training)
            if self._serial and _has_branches(graph):
                # A serial branch waits for a second thread, which may not exist.
                self._serial, self._graphs = False, {}
                graph = self._trace(training)
            self._graphs[training] = graph
        if self.settings.sparse_input:
            chunk = chunk._replace(features=_sparse_parts(chunk.features))
        arguments = (chunk, np.int32(batch_size), np.float64(total))
        with self._executor():
            return float(self._graphs[training](*tf.nest.map_structure(tf.constant, arguments)))

    def _executor(self) -> Any:
        serial = tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")
        return serial if self._serial else nullcontext()

    def _trace(self, training: bool) -> Any:
        def loop(chunk: Chunk, batch_size: Any, total: Any) -> Any:
            features, targets, weights, dropout_masks = chunk
            n_rows = tf.shape(targets)[0]

            def step(start: Any, total: Any) -> Any:
                stop = tf.minimum(start + batch_size, n_rows)
                inputs = self._inputs(features, start, stop)
                masks = tuple(mask[start:stop] for mask in dropout_masks)
                batch = Chunk(inputs, targets[start:stop], weights[start:stop], masks)
                loss = self._step(batch, training)
                return stop, total + tf.cast(loss, tf.float64) * tf.cast(stop - start, tf.float64)

            return tf.while_loop(
                lambda start, _: start < n_rows, step, (0, total), parallel_iterations=1
            )[1]

        spec, architecture = tf.TensorSpec, self.architecture
        features: Any = spec((None, *architecture.input_shape))
        if self.settings.sparse_input:
            features = (spec((None, 2), tf.int64), spec((None,)), spec((None,), tf.int32))
        targets, weights = spec((None, architecture.n_outputs)), spec((None, None))
        sizes = architecture.masked_sizes if training else ()
        masks = tuple(spec((None, size), tf.bool) for size in sizes)
        batch_size, total = spec((), tf.int32), spec((), tf.float64)
        with self._executor():
            signature = Chunk(features, targets, weights, masks), batch_size, total
            users_loss = not isinstance(self.settings.loss, str)
            return trace(loop, users_loss or architecture.kind == "custom", *signature)

    def _inputs(self, features: Any, start: Any, stop: Any) -> Any:
        if not self.settings.sparse_input:
            return features[start:stop]
        coordinates, values, row_starts = features
        cells = slice(row_starts[start], row_starts[stop])
        return tf.SparseTensor(
            coordinates[cells] - tf.cast([start, 0], tf.int64),
            values[cells],
            tf.cast([stop - start, self.architecture.input_shape[0]], tf.int64),
        )

    def _step(self, batch: Chunk, training: bool) -> Any:
        inputs, targets, weights, masks = batch
        settings = self.settings
        variables = self.model.trainable_variables
        sources = list(variables)
        if settings.sparse_input:
            # tf.sparse.sparse_dense_matmul is five times slower. The kernel's gradient is formed
            # below, because tf.custom_gradient would keep this graph and its weights for good.
            if settings.adagrad and self.architecture.input_shape[0] >= _WIDE_INPUT:
                lines, inputs = _used_columns(inputs)
                kernel = variables[0].value.sparse_read(lines)
            else:
                lines, kernel = None, tf.convert_to_tensor(variables[0])
            matrix = _compressed(inputs)
            product = tf.raw_ops.SparseMatrixMatMul(a=matrix, b=kernel)
            inputs = sources[0] = tf.ensure_shape(product, (None, kernel.shape[1]))
        with tf.GradientTape() as tape:
            tape.watch(inputs if settings.sparse_input else [])
            logits = self._logits(inputs, list(masks), training)
            cells = self._cell_losses(logits, targets)
            loss = tf.reduce_mean(cells * weights)
            for penalty in self._chain[0].losses:
                loss += tf.cast(penalty, loss.dtype)
            scaled_loss = self.optimizer.scale_loss(loss)
        if training:
            gradients = tape.gradient(scaled_loss, sources)
            if settings.adagrad:
                of_sum = gradients.pop(0) * tf.cast(tf.size(cells), tf.float32)
                self.optimizer.update_kernel(_transposed_product(matrix, of_sum), lines)
                variables = variables[1:]
            elif settings.sparse_input:
                gradients[0] = _transposed_product(matrix, gradients[0])
            self.optimizer.apply(gradients, variables)
        if self.metrics:
            pair = targets, self._chain[-1].activation(logits)
            if settings.partly_annotated:
                known = tf.broadcast_to(weights > 0, tf.shape(targets))
                pair = targets[known][:, None], pair[1][known][:, None]
            for metric in self.metrics:
                metric.update_state(*pair)
        return loss

    def _logits(self, hidden: Any, masks: list[Any], training: bool) -> Any:
        """Apply the layers. For sparse rows, `hidden` is their product with the first kernel."""

        def affine(values: Any, layer: Any) -> Any:
            if not (self.settings.sparse_input and layer is self._chain[0]):
                values = tf.cast(values, tf.float32) @ tf.convert_to_tensor(layer.kernel)
            return tf.nn.bias_add(values, layer.bias)

        *layers, head = self._chain
        for layer in layers:
            if self.architecture.kind == "dense" and type(layer) is keras.layers.Dense:
                hidden = layer.activation(affine(hidden, layer))
            elif masks and type(layer) is keras.layers.Dropout:
                hidden *= tf.cast(masks.pop(0), tf.float32) / (1 - layer.rate)
            else:
                hidden = layer(hidden, training=training)
        return affine(hidden, head)


def _has_branches(function: Any) -> bool:
    """Whether the graph calls more than the condition and the body of its loop over batches."""
    return len(function.graph.as_graph_def().library.function) > 2


def _sparse_parts(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coordinates, values and row starts of a CSR matrix."""
    coordinates = np.empty((X.nnz, 2), np.int64)
    coordinates[:, 0] = rows_of(X)
    coordinates[:, 1] = X.indices
    return coordinates, X.data, X.indptr.astype(np.int32)


def _compressed(matrix: Any) -> Any:
    return tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=matrix.indices, values=matrix.values, dense_shape=matrix.dense_shape
    )


def _transposed_product(matrix: Any, dense: Any) -> Any:
    transposed = tf.raw_ops.SparseMatrixTranspose(input=matrix, type=tf.float32)
    return tf.raw_ops.SparseMatrixMatMul(a=transposed, b=dense)


def _used_columns(matrix: Any) -> tuple[Any, Any]:
    """Return the columns that hold a value, and the matrix of just those."""
    rows, columns = tf.unstack(matrix.indices, 2, axis=1)
    # Column 0 too, because TensorFlow refuses a matrix without columns.
    used, places = tf.unique(tf.pad(columns, [[1, 0]]), tf.int64)
    shape = [matrix.dense_shape[0], tf.size(used, tf.int64)]
    return used, tf.SparseTensor(tf.stack([rows, places[1:]], axis=1), matrix.values, shape)


class StepsCache:
    """The last few `KerasSteps`, so that the next fold or mini-batch need not trace again.

    Whoever takes one has it alone until it is put back, and must `restart` it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._steps: list[KerasSteps] = []

    def take(self, architecture: Architecture, settings: StepSettings) -> KerasSteps | None:
        with self._lock:
            for steps in reversed(self._steps):
                # A user's function may build other layers next time, so equality is not enough.
                if architecture.kind == "custom" and steps.architecture is not architecture:
                    continue
                if steps.architecture == architecture and steps.settings == settings:
                    self._steps.remove(steps)
                    steps.settings = settings
                    return steps
        return None

    def clear(self) -> None:
        self._steps = []

    def put(self, steps: KerasSteps) -> None:
        with self._lock:
            self._steps = [*self._steps, steps][-_CACHED_MODELS:]
            while sum(kept.n_weights for kept in self._steps) > _CACHED_WEIGHTS:
                del self._steps[0]


STEPS_CACHE = StepsCache()
