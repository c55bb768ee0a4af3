"""Find the tokens and character n-grams of many texts at once, in compiled code.

The scanner follows the grammar of `default_tokenizer`. Which characters are letters and marks it
learns from the tokenizer's pattern, so a stored model keeps its own. A token is known by a 64-bit
hash: two of a million different tokens share one with a probability of 3e-8.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from skmlx._runtime.jit import bare_kernel, routine
from skmlx.preprocessing._keys import RowKeys, mixed

# The flags of a character. A word character, \w, need not be a letter: Chinese ones stand alone.
_SEEN, _SPACE, _LETTER, _MARK, _WORD = 1, 2, 4, 8, 16
_BLANK, _DOT, _COMMA, _PLUS, _HASH, _APOSTROPHE, _QUOTE = map(ord, " .,+#'\u2019")
_N_CODE_POINTS = 0x110000
_LAST_SPACE = 0x3000
# The arrays of so many characters stay in the processor's cache.
_CHUNK_CHARACTERS = 2**17


class Spans(NamedTuple):
    """Where tokens start and stop among the characters, and the `bounds` of each text's tokens."""

    starts: np.ndarray
    stops: np.ndarray
    bounds: np.ndarray


class Chunk:
    """Consecutive texts as one string, in which each is followed by a space."""

    def __init__(self, texts: list[str]) -> None:
        self._text = " ".join([*texts, ""])
        self._bounds = np.fromiter(accumulate(map(len, texts), initial=0), np.int64)
        self._bounds += np.arange(len(self._bounds))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def characters(self) -> np.ndarray:
        """The code points. They take four times the room of the text, and so are not kept."""
        return np.frombuffer(self._text.encode("utf-32-le", "surrogatepass"), np.uint32)

    def tokens(self, pattern: str | None, width: int) -> tuple[RowKeys, Spans]:
        """Hash the first `width` characters of each token; with no `pattern`, of each word."""
        characters = self.characters()
        flags = _word_flags() if pattern is None else self._token_flags(pattern, characters)
        starts, stops = np.empty((2, len(characters)), np.int64)
        bounds = np.zeros(len(self._bounds), np.int64)
        _find_tokens(characters, self._bounds, flags, width, starts, stops, bounds)
        spans = Spans(starts[: bounds[-1]], stops[: bounds[-1]], bounds)
        return RowKeys(hash_spans(characters, spans.starts, spans.stops), bounds), spans

    def spellings(self, starts: np.ndarray, stops: np.ndarray, width: int) -> np.ndarray:
        """The tokens in these spans, as an array of strings."""
        offsets = np.arange(width)
        spelt = self.characters().take(starts[:, None] + offsets, mode="clip")
        spelt[offsets >= (stops - starts)[:, None]] = 0
        return spelt.view(f"U{width}").ravel()

    def grams(self, digits: np.ndarray, sizes: np.ndarray, bits: int) -> RowKeys:
        """The n-grams of each word between two spaces, as numbers whose digits have `bits` bits.

        `digits` holds the digit of each code point. Those that have none, or 0, are in no n-gram.
        """
        characters = self.characters()
        keys = np.empty(len(sizes) * len(characters), np.int64)
        bounds = np.zeros(len(self._bounds), np.int64)
        _find_grams(characters, self._bounds, _word_flags(), digits, sizes, bits, keys, bounds)
        return RowKeys(keys[: bounds[-1]], bounds)

    def _token_flags(self, pattern: str, characters: np.ndarray) -> np.ndarray:
        flags = _known_flags(pattern)
        if not self._text.isascii():
            others = characters[characters > 127]
            for point in np.unique(others[flags[others] == 0]).tolist():
                flags[point] = _flags_of(chr(point), pattern)
        return flags


def chunk_slices(texts: Sequence[str], most_rows: int = _CHUNK_CHARACTERS) -> Iterator[slice]:
    """Cut `texts` into runs of about the size that a `Chunk` should have."""
    if len(texts) <= most_rows and sum(map(len, texts)) <= _CHUNK_CHARACTERS:
        yield slice(0, len(texts))
        return
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)))
    start = 0
    while start < len(texts):
        stop = int(np.searchsorted(ends, ends[start] + _CHUNK_CHARACTERS, side="right"))
        stop = min(stop, start + most_rows)
        yield slice(start, stop)
        start = stop


def hash_spans(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Hash each span of an array of 32-bit values."""
    values = values.view()
    values.flags.writeable = False  # as the characters are: another kind is compiled anew
    keys = np.empty(len(starts), np.int64)
    _hash_spans(values, starts, stops, keys)
    return keys


def hash_strings(strings: np.ndarray) -> np.ndarray:
    """The keys that `Chunk.tokens` gives to the tokens in a string array."""
    starts = np.arange(len(strings), dtype=np.int64) * (strings.itemsize // 4)
    # NumPy takes a token that is one null character for padding.
    lengths = np.maximum(np.char.str_len(strings), 1)
    return hash_spans(np.ascontiguousarray(strings).view(np.uint32), starts, starts + lengths)


@cache
def _word_flags() -> np.ndarray:
    """Flags under which all but white space is a letter."""
    flags = np.full(_N_CODE_POINTS, _LETTER, np.uint8)
    flags[[point for point in range(_LAST_SPACE + 1) if chr(point).isspace()]] = _SPACE
    return flags


@cache
def _known_flags(pattern: str) -> np.ndarray:
    """The flags under `pattern`, filled in as characters are met. All patterns agree on ASCII."""
    flags = np.zeros(_N_CODE_POINTS, np.uint8)
    flags[:128] = [_flags_of(chr(point), r"\w+") for point in range(128)]
    return flags


def _flags_of(character: str, pattern: str) -> int:
    flags = _SEEN
    if character.isspace():
        flags |= _SPACE
    if re.fullmatch(r"\w", character):
        flags |= _WORD
    if re.fullmatch(pattern, f"{character}a"):
        flags |= _LETTER
    if re.fullmatch(pattern, f"!{character}"):
        flags |= _MARK
    return flags


@bare_kernel
def _find_tokens(
    characters: np.ndarray,
    text_bounds: np.ndarray,
    flags: np.ndarray,
    width: int,
    starts: np.ndarray,
    stops: np.ndarray,
    bounds: np.ndarray,
) -> None:
    # Every look ahead ends at the space that follows the text.
    n_tokens = 0
    for row in range(len(text_bounds) - 1):
        at, end = text_bounds[row], text_bounds[row + 1]
        while at < end:
            start, character = at, characters[at]
            at += 1
            if flags[character] & _LETTER or _is_leading_dot(characters, start, flags):
                at = _end_of_word(characters, at, flags)
            elif flags[character] & _SPACE or character in (_DOT, _COMMA):
                continue
            else:
                while flags[characters[at]] & _MARK:
                    at += 1
            starts[n_tokens], stops[n_tokens] = start, min(at, start + width)
            n_tokens += 1
        bounds[row + 1] = n_tokens


@routine
def _is_leading_dot(characters: np.ndarray, at: int, flags: np.ndarray) -> bool:
    """Whether a word such as .net starts here."""
    if characters[at] != _DOT or not flags[characters[at + 1]] & _LETTER:
        return False
    return at == 0 or not (flags[characters[at - 1]] & _WORD or characters[at - 1] == _DOT)


@routine
def _end_of_word(characters: np.ndarray, at: int, flags: np.ndarray) -> int:
    while True:
        character = characters[at]
        if not flags[character] & (_LETTER | _MARK):
            may_join = character in (_DOT, _APOSTROPHE, _QUOTE)
            if not (may_join and flags[characters[at + 1]] & _LETTER):
                break
        at += 1
    if character == _PLUS and characters[at + 1] == _PLUS:
        return at + 2
    return at + 1 if character == _HASH else at


@bare_kernel
def _hash_spans(
    values: np.ndarray, starts: np.ndarray, stops: np.ndarray, keys: np.ndarray
) -> None:
    for span in range(len(starts)):
        key = mixed(np.uint64(stops[span] - starts[span]))
        for at in range(starts[span], stops[span]):
            key = mixed(key ^ np.uint64(values[at]))
        keys[span] = np.int64(key)


@bare_kernel
def _find_grams(
    characters: np.ndarray,
    text_bounds: np.ndarray,
    flags: np.ndarray,
    digits: np.ndarray,
    sizes: np.ndarray,
    bits: int,
    keys: np.ndarray,
    bounds: np.ndarray,
) -> None:
    # `recent` holds the last digits, of which `length` are known and in the present word.
    n_keys, recent, length, after_space = 0, np.int64(digits[_BLANK]), 1, True
    for row in range(len(text_bounds) - 1):
        for at in range(text_bounds[row], text_bounds[row + 1]):
            is_space = flags[characters[at]] == _SPACE
            if is_space and after_space:
                continue
            character = _BLANK if is_space else np.int64(characters[at])
            digit = digits[character] if character < len(digits) else 0
            recent = (recent << bits) | digit
            length = length + 1 if digit else 0
            for place in range(len(sizes)):
                if length >= sizes[place]:
                    keys[n_keys] = recent & ((1 << (bits * sizes[place])) - 1)
                    n_keys += 1
            after_space = is_space
            if is_space:
                length = 1
        bounds[row + 1] = n_keys
