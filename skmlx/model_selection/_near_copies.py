"""Texts that are the same but for a prefix, a signature, a ticket number or the order of words."""

import numpy as np
import pandas as pd

from skmlx._runtime.checks import make_rng
from skmlx.preprocessing import Words

# In characters. Shorter cells are names or stock phrases.
SHORTEST_PROSE = 12
# A word in more than this share of the texts, such as "re:", does not tell them apart.
_COMMON = 0.05
_FEWEST_WORDS = 3


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def is_prose(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return False
    return bool(mean_words(column) >= 3 or _filled_sample(column).str.len().mean() >= 20)


def mean_words(column: pd.Series) -> float:
    return _filled_sample(column).str.count(" ").mean() + 1


def _filled_sample(column: pd.Series) -> pd.Series:
    cells = column.iloc[:: 1 + len(column) // 200].map(folded)
    return cells[cells.str.len() > 3]


def near_copies(words: Words) -> np.ndarray:
    """Number the texts, alike if they are equal or have the same telling words.

    A word is telling if it is neither common nor found in one text only. Such words must be most
    of those that a text does not share with many.
    """
    kind, distinct = pd.factorize(words.hashes)
    one_of_kind = np.empty(len(distinct), np.intp)
    one_of_kind[kind] = np.arange(len(kind))
    present = words.present[one_of_kind]
    n_words = present.shape[1]
    n_texts = np.bincount(present.indices, minlength=n_words)
    is_telling = (n_texts > 1) & (n_texts <= max(10, _COMMON * len(distinct)))
    n_telling, n_unique = present @ is_telling.astype(int), present @ (n_texts == 1).astype(int)
    signature = present @ (is_telling * make_rng(0).integers(2**40, size=n_words))
    has_signature = n_telling >= np.maximum(_FEWEST_WORDS, 2 * n_unique)
    return pd.factorize(np.where(has_signature, signature, -1 - np.arange(len(distinct)))[kind])[0]
