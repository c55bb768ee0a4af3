"""Take an estimator apart into parameters, state and settings, and put it together again."""

from dataclasses import is_dataclass
from functools import cache, cached_property
from inspect import signature
from typing import Any, get_args, get_type_hints

from sklearn import config_context
from sklearn.kernel_approximation import Nystroem

from skmlx.persistence._names import is_ours
from skmlx.persistence._walk import SCALARS

# Where scikit-learn keeps what set_output and set_fit_request were told. It has no getters.
OUTPUT, REQUESTS = "_sklearn_output_config", "_metadata_request"


@cache
def annotations(cls: type) -> dict[str, Any]:
    return get_type_hints(cls)


def part_classes(annotation: Any) -> dict[str | None, type]:
    """The dataclasses that an annotation names, at any depth, by their `kind`."""
    if isinstance(annotation, type) and is_dataclass(annotation):
        return {getattr(annotation, "kind", None): annotation}
    found: dict[str | None, type] = {}
    for argument in get_args(annotation):
        found |= part_classes(argument)
    return found


def is_state(cls: type, name: str) -> bool:
    """Whether an attribute that is not a parameter belongs in a file."""
    if name in (OUTPUT, REQUESTS) or isinstance(getattr(cls, name, None), cached_property):
        return False
    if is_ours(cls):
        return name.endswith("_") and name in annotations(cls)
    # Of a user's subclass all is kept, since it declares nothing.
    return not (cls.__module__.startswith("sklearn.") and name.startswith("_"))


def parameters(model: Any, constructor: Any) -> dict[str, Any]:
    """The arguments with which `constructor` makes `model` again."""
    if hasattr(type(model), "storable_params"):
        return model.storable_params()
    params = {}
    for name, parameter in signature(constructor).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        value = getattr(model, name)
        # Another version of scikit-learn may lack a parameter that was never used, or refuse
        # this version's default, as 1.9 does that of Pipeline's transform_input in 1.10.
        is_default = type(value) in {*SCALARS, tuple} and value == parameter.default
        if not (is_default and constructor.__module__.startswith("sklearn.")):
            params[name] = value
    return params


def requests_of(model: Any, routing: Any) -> dict[str, dict[str, Any]]:
    """What each ``set_<method>_request`` of `model` was told, given its `MetadataRequest`."""
    methods = [method for method in dir(routing) if hasattr(model, f"set_{method}_request")]
    return {method: getattr(routing, method).requests for method in methods}


def restore(model: Any, state: dict[str, Any], requests: dict, output: dict) -> Any:
    """Give a newly constructed estimator what it had learnt and been told."""
    for name, value in state.items():
        if not is_state(type(model), name):
            raise ValueError(f"{type(model).__name__} has no state named {name}")
        vars(model)[name] = value
    if type(model) is Nystroem and state:
        model._n_features_out = len(model.components_)  # for get_feature_names_out
    with config_context(enable_metadata_routing=True):
        for method, aliases in requests.items():
            getattr(model, f"set_{method}_request")(**aliases)
    return model.set_output(**output) if output else model
