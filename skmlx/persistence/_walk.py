"""Look into any container or object, and replace what it holds."""

from collections.abc import Iterator, Mapping
from copy import copy
from types import ModuleType
from typing import Any

import numpy as np

SCALARS = {str, int, float, bool, type(None)}

# In a foreign object, this string and a number stand for that node of the file.
PLACEHOLDER = "\0skmlx node "


def children(value: Any) -> Mapping[Any, Any]:
    """The items or attributes of `value`, by key, position or name."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, np.ndarray):
        return dict(enumerate(np.asarray(value).flat)) if value.dtype == object else {}
    return {} if isinstance(value, type | ModuleType) else getattr(value, "__dict__", {})


def descendants(root: Any) -> Iterator[Any]:
    """`root` and all that it holds but scalars, once each. Parts come before their owners."""
    seen = set()

    def visit(value: Any) -> Iterator[Any]:
        seen.add(id(value))
        for child in children(value).values():
            if type(child) not in SCALARS and id(child) not in seen:
                yield from visit(child)
        yield value

    return visit(root)


def with_children(value: Any, new: dict[Any, Any]) -> Any:
    """A shallow copy of `value` with `new` children, or `value` itself if none differs."""
    old = children(value)
    if all(old[key] is item for key, item in new.items()):
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)({**old, **new}.values())
    if isinstance(value, np.ndarray):
        result: Any = value.copy()
        slots: Any = np.asarray(result).flat
    elif isinstance(value, list | dict):
        result = slots = copy(value)
    else:
        cls: Any = type(value)
        result = cls.__new__(cls)
        slots = vars(result)
    for key, item in {**old, **new}.items():
        slots[key] = item
    return result
