"""From a network, untrained or not, to the same network after some epochs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod, sqrt
from typing import Any

import numpy as np

from skmlx._runtime.parallel import one_blas_thread
from skmlx.neural._architecture import Architecture
from skmlx.neural._examples import Examples
from skmlx.neural._fork import check_not_forked
from skmlx.neural._network import Network
from skmlx.neural._numpy_steps import NumpySteps
from skmlx.neural._settings import Schedule, StepSettings
from skmlx.neural._training import Observer, Steps, Training

# The bias of a constant label: its probability rounds to 1 in float32.
_CERTAIN = 30.0
# Products with more weights than this gain from TensorFlow's threads, or from a GPU.
_LARGE_NETWORK = 2**20


def train(
    start: Network,
    training: Examples,
    validation: Examples | None,
    settings: StepSettings,
    schedule: Schedule,
    initializer: Any,
    callbacks: Sequence[Any],
    verbose: bool,
    needs_keras: bool,
) -> tuple[Training, Network]:
    """Return the finished run, and the network that it made of `start`."""
    # A later partial_fit keeps the layers of the first, whatever the parameters now say.
    design = start.architecture
    is_plain = not needs_keras and design.kind == "dense" and design.activation == "relu"
    if not is_plain or _is_large(design, settings):
        session = _keras_session(start, settings, training.class_weight, initializer, callbacks)
    else:
        session = _numpy_session(start, settings, training.class_weight)
    with session as (steps, observer):
        run = Training(steps, schedule, start.seed, observer)
        run.run(training.scaled_once(), validation and validation.scaled_once(), verbose)
        variables = _pin_constants(steps.variables(), start.counts)
        return run, replace(start, variables=variables, optimizer_state=steps.optimizer_state())


def _is_large(architecture: Architecture, settings: StepSettings) -> bool:
    """Whether large dense products make up most of a step."""
    sizes = [prod(shape) for shape in architecture.dense_shapes]
    if settings.sparse_input:
        return sum(sizes[1:]) > max(sizes[0], _LARGE_NETWORK)
    return sum(sizes) > _LARGE_NETWORK


@contextmanager
def _numpy_session(
    start: Network, settings: StepSettings, by_class: np.ndarray
) -> Iterator[tuple[Steps, Observer]]:
    start.architecture.check_size()
    steps = NumpySteps(start.architecture, settings)
    _restart(steps, start, start.variables or _glorot_uniform(start), by_class)
    with one_blas_thread():
        yield steps, Observer()


@contextmanager
def _keras_session(
    start: Network,
    settings: StepSettings,
    by_class: np.ndarray,
    initializer: Any,
    callbacks: Sequence[Any],
) -> Iterator[tuple[Steps, Observer]]:
    check_not_forked()
    from skmlx.neural._callbacks import Callbacks
    from skmlx.neural._layers import build, read
    from skmlx.neural._steps import STEPS_CACHE, KerasSteps

    architecture, variables = start.architecture, start.variables
    if not variables and start.runs_in_numpy and initializer == "glorot_uniform":
        # As in NumPy, so that a metric or a callback does not change what a seed gives.
        architecture.check_size()
        variables = _glorot_uniform(start)
    # Whatever the user holds, or is handed by a callback, may change before the next fit.
    parts = settings.loss, settings.optimizer, *settings.metrics
    reusable = all(isinstance(part, str) for part in parts) and not callbacks
    steps = STEPS_CACHE.take(architecture, settings) if reusable else None
    if steps is None or not variables:
        # Training scales its own chunks. Only a callback can see the model take raw features.
        built = build(architecture, start.scaling if callbacks else None, start.seed, initializer)
    steps = steps or KerasSteps(built, architecture, settings)
    _restart(steps, start, variables or read(built.model.variables), by_class)
    yield steps, Callbacks(callbacks, steps) if callbacks else Observer()
    if reusable:
        STEPS_CACHE.put(steps)


def _glorot_uniform(network: Network) -> list[np.ndarray]:
    """The first variables of a dense network."""
    rng = np.random.default_rng(network.seed).spawn(1)[0]  # apart from the streams of the epochs
    weights = [np.zeros(shape, np.float32) for shape in network.architecture.dense_shapes]
    for kernel in weights[::2]:
        rng.random(dtype=np.float32, out=kernel)
        kernel -= 0.5
        kernel *= 2 * sqrt(6 / sum(kernel.shape))
    return network.architecture.dense_variables(weights)


def _restart(steps: Steps, start: Network, variables: list[Any], by_class: np.ndarray) -> None:
    """Give `steps` these variables, with the prior as the bias of each output not yet learnt."""
    is_new = not start.variables
    if is_new and start.scaling is not None:
        # No step moves the weights of a blank feature, so random ones would stay as noise.
        variables[0][start.scaling.blank] = 0
    *others, bias = variables
    unset = is_new | (np.abs(bias) == _CERTAIN)
    bias = np.where(unset, _prior_logits(start, by_class), bias)
    steps.restart([*others, bias], start.optimizer_state)


def _prior_logits(network: Network, class_weight: np.ndarray) -> np.ndarray:
    """The best output bias for a network that ignores its input."""
    counts = network.counts * class_weight
    on, off = np.log(np.where(counts > 0, counts, 0.5))
    return (on - on.mean() if network.architecture.exclusive else on - off).astype(np.float32)


def _pin_constants(variables: list[np.ndarray], counts: np.ndarray) -> list[np.ndarray]:
    """Make the columns that were never on, or never off, ignore the features."""
    *hidden, kernel, bias = variables
    constant = counts.min(axis=0) == 0
    certain = np.where(counts[0] > 0, _CERTAIN, -_CERTAIN).astype(np.float32)
    return [*hidden, np.where(constant, np.float32(0), kernel), np.where(constant, certain, bias)]
