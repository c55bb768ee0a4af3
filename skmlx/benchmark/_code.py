"""Write the Python lines that build an estimator."""

import inspect
import sys
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline


def python_lines(steps: list[Any]) -> str:
    """Return imports and an assignment that builds `model` from unfitted `steps`."""
    imports: set[str] = set()
    parts = [_expression(step, imports) for step in steps]
    if len(parts) > 1:
        imports.add("from sklearn.pipeline import make_pipeline")
        parts = ["make_pipeline(\n" + "".join(f"    {part},\n" for part in parts) + ")"]
    return "\n".join([*sorted(imports), "", f"model = {parts[0]}"])


def _expression(value: Any, imports: set[str]) -> str:
    if inspect.isclass(value) or inspect.isfunction(value):
        return _name(value, imports)
    if hasattr(value, "get_params") or hasattr(value, "get_n_splits"):
        return _call(value, imports)
    if isinstance(value, np.ndarray | np.generic):
        return repr(value.tolist())
    if isinstance(value, dict):
        pairs = (f"{key!r}: {_expression(item, imports)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(_expression(item, imports) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    return repr(value)


def _call(model: Any, imports: set[str]) -> str:
    arguments = []
    for position, (name, parameter) in enumerate(inspect.signature(type(model)).parameters.items()):
        value = getattr(model, name, parameter.default)
        if repr(value) != repr(parameter.default) or hasattr(value, "get_params"):
            first = position == 0 and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            bare = first and (hasattr(value, "fit") or isinstance(model, Pipeline))
            arguments.append(("" if bare else f"{name}=") + _expression(value, imports))
    return f"{_name(type(model), imports)}({', '.join(arguments)})"


def _name(definition: Any, imports: set[str]) -> str:
    """Name a class or function, and import it from the shortest path that offers it."""
    name, path = definition.__name__, definition.__module__.split(".")
    for depth in range(1, len(path) + 1):
        module = ".".join(path[:depth])
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is definition:
            imports.add(f"from {module} import {name}")
            break
    return name
