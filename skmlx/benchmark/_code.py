"""Write the Python lines that build an estimator."""

import inspect
import sys
from functools import lru_cache
from typing import Any

import numpy as np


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
        return _expression(value.tolist(), imports)
    if isinstance(value, dict):
        pairs = (f"{key!r}: {_expression(item, imports)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(_expression(item, imports) for item in value)
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def _call(model: Any, imports: set[str]) -> str:
    """Write a constructor's call, with the settings that are not its defaults."""
    estimator_class: type = type(model)
    parameters = inspect.signature(estimator_class).parameters
    if hasattr(model, "get_params"):
        settings = model.get_params(deep=False)
    else:
        settings = {name: getattr(model, name) for name in parameters if hasattr(model, name)}
    defaults = _defaults(estimator_class)
    first = [name for name, p in parameters.items() if p.kind == p.POSITIONAL_OR_KEYWORD][:1]
    positional, keywords = [], []
    for name, value in settings.items():
        if name in first and (hasattr(value, "fit") or name == "steps"):
            positional.append(_expression(value, imports))
        elif repr(value) != defaults.get(name):
            keywords.append(f"{name}={_expression(value, imports)}")
    return f"{_name(estimator_class, imports)}({', '.join(positional + keywords)})"


@lru_cache
def _defaults(estimator_class: Any) -> dict[str, str]:
    """The defaults as text, also of base classes, to which XGBoost's hand their ``**kwargs``."""
    return {
        name: repr(parameter.default)
        for kind in reversed(estimator_class.mro())
        for name, parameter in inspect.signature(kind.__init__).parameters.items()
    }


def _name(definition: Any, imports: set[str]) -> str:
    """Name a class or function, and import it from the shortest path that offers it."""
    name, path = definition.__name__, definition.__module__.split(".")
    for depth in range(1, len(path) + 1):
        module = ".".join(path[:depth])
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is definition:
            imports.add(f"from {module} import {name}")
            break
    return name
