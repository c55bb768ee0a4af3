"""Labels inside vectors, objects and dicts, and in the exports of annotation tools."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skmlx._data.labels._format import CellError
from skmlx._data.labels._literals import COLLECTIONS, NUMBER, SEQUENCES, decode
from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option

EVERY_FIELD = "*"
NAME_FIELDS = ("choices", "cats", "name", "label")

_SWITCH_FIELDS = ("value", "selected", "checked", "present")
_FLAGS = {"false": 0.0, "no": 0.0, "true": 1.0, "yes": 1.0}
_FLAGS |= dict.fromkeys(["", "?", "na", "nan", "null", "none"], np.nan)


class Annotation(NamedTuple):
    """What a cell says of the labels. Unless it `is_complete`, all others are not annotated."""

    on: Collection[Any] = ()
    off: Collection[Any] = ()
    unknown: Collection[Any] = ()
    is_complete: bool = True


NOT_ANNOTATED = Annotation(is_complete=False)


def number_of(value: Any) -> float | None:
    """Return a number or a truth value as a float, a null as NaN, and anything else as None."""
    if isinstance(value, str):
        return float(value) if NUMBER.fullmatch(value) else _FLAGS.get(value.lower())
    if isinstance(value, int | float | np.number | np.bool_):
        return float(value)
    return np.nan if value is None or value is pd.NA else None


def read_flags(names: Collection[Any], values: Collection[Any], is_complete: bool) -> Annotation:
    """Read one 0/1 value for each name."""
    on, off, unknown = [], [], []
    for name, value in zip(names, values, strict=True):
        number = number_of(value)
        if number == 1:
            on.append(name)
        elif number == 0:
            off.append(name)
        elif number is not None and np.isnan(number):
            unknown.append(name)
        else:
            raise CellError(
                f"gives the label {shown(name)} the value {shown(value)}. Write 1 or true for on, "
                "0 or false for off, and null for not annotated."
            )
    return Annotation(on, off, unknown, is_complete)


def is_flag_dict(value: Mapping[Any, Any]) -> bool:
    """Whether a dict has labels for keys, as spaCy's ``cats`` has, and is no object with fields."""
    has_name = any(isinstance(value.get(field), str) for field in NAME_FIELDS)
    return not has_name and all(number_of(item) is not None for item in value.values())


def objects_in(value: Any) -> Iterator[Mapping[Any, Any]]:
    """Yield a cell that is an object, or the objects that it lists."""
    items = value if isinstance(value, SEQUENCES) else [value]
    return (item for item in items if isinstance(item, Mapping))


def holds_object(value: Any) -> bool:
    """Whether a collection is an object, or a list that starts with one."""
    if isinstance(value, SEQUENCES):
        return len(value) > 0 and isinstance(value[0], Mapping)
    return isinstance(value, Mapping)


def find_key(objects: Sequence[Mapping[Any, Any]]) -> str:
    """Return the field that names the objects' labels."""
    n_with = Counter(field for each in objects for field in each if each[field] is not None)
    for field in NAME_FIELDS:
        if field in n_with:
            return field
    texts = [field for field in n_with if any(_is_text(each.get(field)) for each in objects)]
    if len(texts) == 1 or len(n_with) == 1:
        return str((texts or list(n_with))[0])
    # A table from ids to names, such as {"10": "billing", "31": "account"}.
    if len(texts) == len(n_with) and all(any(map(str.isdigit, str(field))) for field in texts):
        return EVERY_FIELD
    raise CellError(
        f"holds objects with the fields {listed(n_with)}. Say which one names the label, as in "
        f"{option('label_key', str((texts or list(n_with))[0]))}."
    )


def names_in(value: Any, key: str | None) -> list[Any]:
    """Return the names in a collection, whose objects have them under `key`."""
    if isinstance(value, Mapping):
        return _names_of_object(value, key)
    names: list[Any] = []
    for item in value:
        if isinstance(item, str):
            # A list may have been written as text twice.
            inner = decode(item) if item.startswith(("['", '["', '[{"', '{"')) else item
            names += [inner] if isinstance(inner, str) else names_in(inner, key)
        elif isinstance(item, SEQUENCES) and _is_span(item):
            names.append(item[2])
        elif isinstance(item, COLLECTIONS):
            names += names_in(item, key)
        elif not pd.isna(item):
            names.append(item)
    return names


def split_answer(value: Any) -> tuple[Any, str | None]:
    """Return the labels of a Prodigy task, and "accept", "reject" or "ignore"; else no answer."""
    if not isinstance(value, Mapping) or value.get("answer") not in ("accept", "reject", "ignore"):
        return value, None
    field = "accept" if "accept" in value else "label"
    inner, answer = value.get(field), value["answer"]
    # Rejecting a choice says that it is wrong, but not which of its labels is.
    answer = "ignore" if field == "accept" and answer == "reject" else answer
    return inner, answer


def is_annotation(value: Mapping[Any, Any]) -> bool:
    """Whether an object is one annotator's work on a task of Label Studio."""
    return isinstance(value.get("result"), SEQUENCES)


def find_question(annotations: Sequence[Mapping[Any, Any]], wanted: str | None) -> str | None:
    """Return the one question of Label Studio's annotations that is answered with labels."""
    results = chain.from_iterable(objects_in(each.get("result")) for each in annotations)
    questions = list(dict.fromkeys(each.get("from_name") for each in results if _chosen(each)))
    if wanted in questions:
        return wanted
    if len(questions) > 1 or (questions and wanted):
        raise CellError(
            f"is one of annotations that answer {listed(questions)}. Say which question gives "
            f"the labels, as in {option('label_key', questions[0])}."
        )
    return questions[0] if questions else None


def read_annotations(value: Any, question: str | None) -> Annotation:
    """Read a task of Label Studio. A label on which its annotators differ is not annotated."""
    annotations = [each for each in objects_in(value) if not each.get("was_cancelled")]
    annotations = [each for each in annotations if each.get("ground_truth")] or annotations
    votes = []
    for annotation in annotations:
        results = objects_in(annotation.get("result"))
        answers = (each for each in results if each.get("from_name") == question)
        votes.append(set(chain.from_iterable(map(_chosen, answers))))
    if not votes:
        return NOT_ANNOTATED
    agreed = set.intersection(*votes)
    return Annotation(agreed, unknown=set.union(*votes) - agreed)


def _chosen(result: Mapping[Any, Any]) -> list[Any]:
    value = result.get("value")
    if not isinstance(value, Mapping):
        return []
    fields = [f for f in value if f in ("choices", "taxonomy") or str(f).endswith("labels")]
    return [name for field in fields for name in _field_names(value, field)]


def _names_of_object(value: Mapping[Any, Any], key: str | None) -> list[Any]:
    if key == EVERY_FIELD:
        return names_in(value.values(), None)
    # Label Studio writes a lone choice as text, so training may have met no object.
    field = key or next((field for field in NAME_FIELDS if field in value), None)
    if value and field not in value:
        raise CellError(
            f"holds an object without the field {shown(field or 'name')}. Name one of "
            f"{listed(value)} in {option('label_key')}."
        )
    if not value or any(
        number_of(value.get(switch)) == 0 for switch in _SWITCH_FIELDS if switch != key
    ):
        return []
    return _field_names(value, field)


def _field_names(value: Mapping[Any, Any], field: Any) -> list[Any]:
    if field == "taxonomy" and isinstance(value[field], SEQUENCES):
        return [" > ".join(map(str, names_in([path], None))) for path in value[field]]
    return names_in([value[field]], None)


def _is_text(value: Any) -> bool:
    return isinstance(value, COLLECTIONS) or (isinstance(value, str) and number_of(value) is None)


def _is_span(item: Any) -> bool:
    """Whether a list is doccano's ``[start, end, label]``."""
    has_ends = len(item) == 3 and all(str(end).isdigit() for end in item[:2])
    return has_ends and isinstance(item[2], str) and not NUMBER.fullmatch(item[2])
