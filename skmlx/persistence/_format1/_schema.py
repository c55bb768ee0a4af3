"""Let skops read a file of format 1, although the classes that it names have moved or gone.

Such a file is a skops archive of the whole model. Its schema is rewritten in memory, so that
skops calls a function of `_objects` wherever it would have made an object of skmlx. That reaches
those inside foreign objects too.
"""

import io
import json
from collections.abc import Callable
from typing import Any
from zipfile import ZipFile

import skops.io

import skmlx
from skmlx.persistence._defaults import add_new_parameters
from skmlx.persistence._format1._forest import stored_forest
from skmlx.persistence._format1._objects import estimator, scorer, unpack
from skmlx.persistence._format1._upgrades import PARTS, Part
from skmlx.persistence._names import SKLEARN_PARTS

# Whatever arguments a file gives these, they call nothing but a class that skops has audited.
_BUILDERS = {
    f"{code.__module__}.{code.__name__}"
    for code in (Part, estimator, scorer, stored_forest, unpack)
}
_FOREST = "ObjectNode", "ExtraTreesClassifier"


def read_format1(archive: ZipFile, check_trust: Callable[[list[str]], None]) -> Any:
    """Return the model in today's classes, which predict what the old ones did."""
    rewritten = io.BytesIO()
    with ZipFile(rewritten, "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            if name == "schema.json":
                content = json.dumps(json.loads(content, object_hook=_rewrite)).encode()
            copy.writestr(name, content)
    names = skops.io.get_untrusted_types(file=rewritten)
    check_trust([name for name in names if name not in _BUILDERS])
    model = skops.io.load(rewritten, trusted=names)
    add_new_parameters(model, set())
    return model


def _rewrite(node: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(node.get("__loader__"), str):
        return node
    module, name = node["__module__"], node["__class__"]
    package = ".".join(module.split(".")[:2])
    is_ours = module.startswith("skmlx.")
    if is_ours and name == "Packed":
        return node | _named(unpack)
    if is_ours:
        node = node | {"__module__": "skmlx" if name in skmlx.__all__ else package}
    if node["__loader__"] != "ObjectNode":
        return node
    if is_ours and name == "Scorer":
        return _call(node, scorer)
    if is_ours and name in PARTS:
        return _call(node, Part, _text(name))

    attributes = _attributes(node)
    if is_ours and name == "AutoClassifier":
        _rewrite_forests(attributes)
    # These two also show a user's subclass of one of our estimators.
    is_encoder, is_classifier = "text_encoders_" in attributes, "label_space_" in attributes
    if is_encoder and attributes["scaler_"]["__class__"] == "StandardScaler":
        attributes["scaler_"] = _call(attributes["scaler_"], Part, _text("StandardScaler"))
    if f"{package}.{name}" in SKLEARN_PARTS:
        node = node | {"__module__": package}
    elif not (is_ours or is_encoder or is_classifier):
        return node
    cls = {"__loader__": "TypeNode", "__module__": node["__module__"], "__class__": name}
    return _call(node, estimator, cls)


def _rewrite_forests(node: Any) -> None:
    """Turn the fitted extra trees within `node` into our own form, in place."""
    if isinstance(node, list):
        for item in node:
            _rewrite_forests(item)
    elif isinstance(node, dict):
        is_forest = (node.get("__loader__"), node.get("__class__")) == _FOREST
        if is_forest and "estimators_" in (forest := _attributes(node)):
            trees = [_attributes(tree)["tree_"] for tree in forest["estimators_"]["content"]]
            shape = forest["classes_"], forest["n_features_in_"]
            node |= _called(stored_forest, *shape, *(tree["content"] for tree in trees))
        else:
            _rewrite_forests(list(node.values()))


def _attributes(node: dict[str, Any]) -> dict[str, Any]:
    attributes = node.get("content", {}).get("content")
    return attributes if isinstance(attributes, dict) else {}


def _call(node: dict[str, Any], function: Any, *arguments: dict[str, Any]) -> dict[str, Any]:
    """In place of an object, the call of `function` with `arguments` and the object's state."""
    return node | _called(function, *arguments, node["content"])


def _called(function: Any, *arguments: dict[str, Any]) -> dict[str, Any]:
    content = _named(tuple) | {"__loader__": "TupleNode", "content": list(arguments)}
    return _named(function) | {"__loader__": "ConstructorFromReduceNode", "content": content}


def _named(code: Any) -> dict[str, Any]:
    return {"__module__": code.__module__, "__class__": code.__name__}


def _text(text: str) -> dict[str, Any]:
    return _named(str) | {"__loader__": "JsonNode", "content": json.dumps(text), "is_json": True}
