"""The texts that stand for labels: their names, and the descriptions that a user gives."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.labels import Labels, LabelSpace, marks
from skmlx._runtime.display import shown
from skmlx._runtime.options import option

# Hyphens, underscores, slashes and the signs of paths stand for spaces, as does a capital inside.
_WORD_BREAK = re.compile(r"[-_/>|:]+|(?<=[a-z]{2})(?=[A-Z][a-z])")
# A name such as 17 or GO:0005575 is a code, unless it also has a word.
_WORD, _CODE = re.compile(r"[^\W\d_]{3}|[^\x00-\x7f]"), re.compile(r"\d{3}|^[\W\d_]*$")
_SPACING = re.compile(r"[-_\s]+")
_TYPO_SIMILARITY = 0.85


class LabelTexts(NamedTuple):
    """A name and a description for each label or class; "" stands for none."""

    names: list[str]
    descriptions: list[str]

    @property
    def phrases(self) -> list[str]:
        return [text for text in self.names + self.descriptions if text]

    @property
    def is_described(self) -> np.ndarray:
        return np.array([bool(text) for text in self.descriptions])

    def joined(self) -> list[str]:
        return [": ".join(filter(None, pair)) for pair in zip(*self, strict=True)]

    def check_can_be_used(self, has_text: bool) -> None:
        if any(self.descriptions) and not has_text:
            raise ValueError(
                f"{option('descriptions')} is compared with the text of each row, but no column "
                "was read as text. Leave it out, or pass the raw texts."
            )


def label_texts(space: LabelSpace, descriptions: Any) -> LabelTexts:
    """The texts of the labels of `space`, which has passed `with_described_labels`."""
    described = _as_dict(descriptions, space)
    names = space.names.tolist()
    return LabelTexts(list(map(_in_words, names)), [described.get(name, "") for name in names])


def with_described_labels(labels: Labels, descriptions: Any) -> Labels:
    """Add a column, annotated in no row, for each described label that `labels` lacks."""
    space, described = labels.space, _as_dict(descriptions, labels.space)
    known = set(space.names.tolist())
    new = [name for name, text in described.items() if text and name not in known]
    if not new:
        return labels
    _check_new_labels(new, space, [name for name in space.names.tolist() if name not in described])
    names = np.fromiter([*space.names.tolist(), *new], dtype=object)
    on = sparse.hstack([labels.on, sparse.csr_array((len(labels), len(new)), dtype=bool)])
    unknown = (
        sparse.csr_array(labels.shape, dtype=bool) if labels.missing is None else labels.missing
    )
    missing = sparse.hstack([unknown, marks(np.ones((len(labels), len(new)), bool))])
    return Labels(replace(space, names=names), marks(on), marks(missing))


def _in_words(name: Any) -> str:
    if not isinstance(name, str) or (_CODE.search(name) and not _WORD.search(name)):
        return ""
    return " ".join(_WORD_BREAK.sub(" ", name).split())


def _as_dict(descriptions: Any, space: LabelSpace) -> dict[Any, str]:
    if descriptions is None:
        return {}
    if isinstance(descriptions, Mapping | pd.Series):
        pairs = list(descriptions.items())
    elif isinstance(descriptions, list | tuple | np.ndarray):
        if len(descriptions) != len(space.names):
            raise ValueError(
                f"descriptions has {len(descriptions)} texts, but Y has {len(space.names)} labels. "
                "Give one for each label, or a dict by name."
            )
        pairs = list(zip(space.names.tolist(), descriptions, strict=True))
    else:
        raise TypeError(
            "descriptions must be a dict such as {'billing': 'invoices and refunds'}, or a list "
            f"with a text for each label, not {shown(descriptions)}."
        )
    described = {}
    for name, text in pairs:
        is_gap = pd.api.types.is_scalar(text) and pd.isna(text)
        if not (is_gap or isinstance(text, str)):
            raise TypeError(f"The description of {name!r} must be a string, not {shown(text)}.")
        described[name] = "" if is_gap else text.strip()
    return described


def _check_new_labels(new: list[Any], space: LabelSpace, undescribed: list[Any]) -> None:
    """Refuse a new label that is likelier a mistake."""
    given = option("descriptions")
    if not space.named:
        raise ValueError(
            f"{given} names {new[0]!r}, but the {len(space.names)} columns of Y have no names. "
            "Describe them by position, or pass Y as a frame. scikit-learn's cross_val_predict "
            "drops a frame's names, and that of skmlx.model_selection keeps them."
        )
    if space.is_classes:
        raise ValueError(
            f"{given} names {new[0]!r}, which is none of the classes. Correct it, or add rows of "
            "that class; only a label of a multilabel target can do without rows."
        )
    if typo := next(_likely_typos(new, undescribed), None):
        name, other = typo
        raise ValueError(
            f"{given} names {name!r}, which Y lacks, but not {other!r}, which Y has. If they "
            f"are one label, correct the name. If {name!r} is new, describe {other!r} too."
        )


def _likely_typos(names: list[Any], known: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Pairs that are one letter apart, found through shared deletions and not by trying all."""
    by_deletion = defaultdict(list)
    for other in known:
        for deletion in _deletions(_spelling(other)):
            by_deletion[deletion].append(other)
    for name in names:
        spelling = _spelling(name)
        for deletion in _deletions(spelling):
            for other in by_deletion.get(deletion, []):
                if SequenceMatcher(None, spelling, _spelling(other)).ratio() >= _TYPO_SIMILARITY:
                    yield name, other


def _spelling(name: Any) -> str:
    return _SPACING.sub("", str(name).casefold())


def _deletions(spelling: str) -> list[str]:
    """The spelling itself, and without each letter. Digits stay: they tell versions apart."""
    letters = [at for at, character in enumerate(spelling) if character.isalpha()]
    return [spelling, *(spelling[:at] + spelling[at + 1 :] for at in letters)]
