"""Let skops read a file of format 1, although the classes that it names have moved or gone.

Such a file is a skops archive of the whole model. Its schema is rewritten in memory, so that
skops calls a function of `_objects` wherever it would have made an object of skmlx. That reaches
those inside foreign objects too.
"""

import io
import json
from collections.abc import Callable
from functools import partial
from typing import Any
from zipfile import ZipFile

import skmlx
from skmlx.persistence._foreign import SKOPS_SCHEMA, can_load_trees, load_foreign
from skmlx.persistence._format1._forest import stored_forest
from skmlx.persistence._format1._objects import estimator, scorer, unpack
from skmlx.persistence._format1._upgrades import PARTS, Part
from skmlx.persistence._names import SKLEARN_PARTS

# Whatever arguments a file gives these, they call nothing but a class that skops has audited.
_BUILDERS = {
    f"{code.__module__}.{code.__name__}"
    for code in (Part, estimator, scorer, stored_forest, unpack)
}
_FOREST = "sklearn.ensemble._forest.ExtraTreesClassifier"
# Auto's unfitted forests are made by these constructors, so no version warning is raised for them.
_TEMPLATES = {_FOREST, "sklearn.tree._classes.ExtraTreeClassifier"}


def read_format1(
    archive: ZipFile, sklearn_version: str, check_trust: Callable[[list[str]], None]
) -> Any:
    """Return the model in today's classes, which predict what the old ones did."""
    rewrite = partial(_rewrite, trees_load=can_load_trees(sklearn_version))
    rewritten = io.BytesIO()
    with ZipFile(rewritten, "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            if name == SKOPS_SCHEMA:
                content = json.dumps(json.loads(content, object_hook=rewrite)).encode()
            copy.writestr(name, content)

    def check_other_names(names: list[str]) -> None:
        check_trust([name for name in names if name not in _BUILDERS | _TEMPLATES])

    return load_foreign(ZipFile(rewritten), sklearn_version, check_other_names)


def _rewrite(node: dict[str, Any], trees_load: bool) -> dict[str, Any]:
    """Rewrite one node of the schema. Those that it holds have been rewritten already."""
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
    if (is_ours and name == "AutoClassifier") or (not trees_load and _is_like_best_estimator(node)):
        _rewrite_forests(attributes)
    # These two also show a user's subclass of one of our estimators.
    is_encoder, is_classifier = "text_encoders_" in attributes, "label_space_" in attributes
    if is_encoder and attributes["scaler_"]["__class__"] == "StandardScaler":
        attributes["scaler_"] = _call(attributes["scaler_"], Part, _text("StandardScaler"))
    if f"{package}.{name}" in SKLEARN_PARTS:
        node = node | {"__module__": package}
    elif not (is_ours or is_encoder or is_classifier):
        return node
    return _by_constructor(node)


def _is_like_best_estimator(node: dict[str, Any]) -> bool:
    """Whether `node` has the form of the pipeline that an `AutoClassifier` builds."""
    if _full_name(node) != "sklearn.pipeline.Pipeline":
        return False
    steps = [step["content"] for step in _attributes(node)["steps"]["content"]]
    if [json.loads(name["content"]) for name, _ in steps] != ["features", "model"]:
        return False
    encoder, model = (_constructor_of(step) for _, step in steps)
    return encoder == "skmlx.preprocessing.FeatureEncoder" and model.startswith("skmlx.")


def _rewrite_forests(node: Any) -> None:
    """Make the extra trees within `node` independent of scikit-learn's version, in place."""
    if isinstance(node, list):
        for item in node:
            _rewrite_forests(item)
    elif isinstance(node, dict):
        if node.get("__loader__") == "ObjectNode" and _full_name(node) == _FOREST:
            node |= _rewrite_forest(node)
        else:
            _rewrite_forests(list(node.values()))


def _rewrite_forest(node: dict[str, Any]) -> dict[str, Any]:
    forest = _attributes(node)
    if "estimators_" not in forest:
        forest["estimator"] = _by_constructor(forest["estimator"])
        return _by_constructor(node)
    if forest.get("is_categorical_", {}).get("content", "null") != "null":
        return node  # a stored forest has only thresholds, and would misread splits on categories
    trees = [_attributes(tree)["tree_"]["content"] for tree in forest["estimators_"]["content"]]
    return _called(stored_forest, forest["classes_"], forest["n_features_in_"], *trees)


def _by_constructor(node: dict[str, Any]) -> dict[str, Any]:
    cls = {key: node[key] for key in ("__module__", "__class__")} | {"__loader__": "TypeNode"}
    return _call(node, estimator, cls)


def _constructor_of(node: dict[str, Any]) -> str:
    """The class that `_by_constructor` was given, or "" for any other node."""
    is_rewritten = _full_name(node) == _full_name(_named(estimator))
    return _full_name(node["content"]["content"][0]) if is_rewritten else ""


def _full_name(node: dict[str, Any]) -> str:
    return f"{node['__module__']}.{node['__class__']}"


def _attributes(node: dict[str, Any]) -> dict[str, Any]:
    attributes = node.get("content", {}).get("content")
    return attributes if isinstance(attributes, dict) else {}


def _call(node: dict[str, Any], function: Any, *arguments: dict[str, Any]) -> dict[str, Any]:
    """In place of an object, the call of `function` with `arguments` and the object's state."""
    return node | _called(function, *arguments, node["content"])


def _called(function: Any, *arguments: dict[str, Any]) -> dict[str, Any]:
    """The node for which skops returns ``function(*arguments)``."""
    content = _named(tuple) | {"__loader__": "TupleNode", "content": list(arguments)}
    return _named(function) | {"__loader__": "ConstructorFromReduceNode", "content": content}


def _named(code: Any) -> dict[str, Any]:
    return {"__module__": code.__module__, "__class__": code.__name__}


def _text(text: str) -> dict[str, Any]:
    return _named(str) | {"__loader__": "JsonNode", "content": json.dumps(text), "is_json": True}
