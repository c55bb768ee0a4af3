"""From a network, untrained or not, to the same network after some epochs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skmlx.neural._examples import Examples
from skmlx.neural._layers import build, read
from skmlx.neural._network import Network
from skmlx.neural._settings import Schedule, StepSettings
from skmlx.neural._steps import STEPS_CACHE, Steps
from skmlx.neural._training import Training
from skmlx.preprocessing import Scaling

# The bias of a constant label: its probability rounds to 1 in float32.
_CERTAIN = 30.0


def train(
    start: Network,
    training: Examples,
    validation: Examples | None,
    settings: StepSettings,
    schedule: Schedule,
    initializer: Any,
    callbacks: Sequence[Any],
    verbose: bool,
) -> tuple[Training, Network]:
    """Return the finished run, and the network that it made of `start`."""
    # Whatever the user holds, or is handed by a callback, may change before the next fit.
    parts = settings.loss, settings.optimizer, *settings.metrics
    named = all(isinstance(part, str) for part in parts)
    reusable = named and not callbacks
    steps = STEPS_CACHE.take(start.architecture, settings) if reusable else None
    if steps is None or not start.variables:
        # Training scales its own chunks. Only a callback can see the model take raw features.
        scaling = start.scaling if callbacks else None
        built = build(start.architecture, scaling, start.seed, initializer)
    steps = steps or Steps(built, start.architecture, settings)
    *hidden, kernel, bias = start.variables or _initial_variables(built.model, start.scaling)
    unset = np.abs(bias) == _CERTAIN if start.variables else True
    bias = np.where(unset, _prior_logits(start, training.class_weight), bias)
    steps.restart([*hidden, kernel, bias], start.optimizer_state)

    run = Training(steps, schedule, start.seed, callbacks)
    run.run(training, validation, verbose)
    variables = _pin_constants(read(steps.model.variables), start.counts)
    trained = replace(start, variables=variables, optimizer_state=steps.optimizer_state())
    if reusable:
        STEPS_CACHE.put(steps)
    return run, trained


def _initial_variables(model: Any, scaling: Scaling | None) -> list[np.ndarray]:
    variables = read(model.variables)
    if scaling is not None:
        # No step moves the weights of a blank feature, so random ones would stay as noise.
        variables[0] = variables[0] * ~scaling.blank[:, None]
    return variables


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
