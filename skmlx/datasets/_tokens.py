"""Split lines into values and convert them, a block at a time, in Arrow's compiled code."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._runtime.display import shown
from skmlx.datasets._source import FileFormatError, Source


@dataclass(frozen=True)
class Tokens:
    """Pieces of a block of lines: their text, and the row of the block that each came from."""

    text: pa.Array
    rows: np.ndarray
    lines: list[int]
    source: Source

    @classmethod
    def of_lines(cls, rows: list[str], lines: list[int], source: Source) -> "Tokens":
        return cls(pa.array(rows, pa.large_string()), np.arange(len(rows)), lines, source)

    def with_text(self, text: pa.Array) -> "Tokens":
        return Tokens(text, self.rows, self.lines, self.source)

    def __getitem__(self, mask: np.ndarray) -> "Tokens":
        if mask.all():
            return self
        return Tokens(self.text.filter(pa.array(mask)), self.rows[mask], self.lines, self.source)

    def error(self, at: int, cause: str) -> FileFormatError:
        """The error for one token, whose text takes the place of ``{}`` in `cause`."""
        cause = cause.replace("{}", shown(self.text[int(at)].as_py()), 1)
        return self.source.error(cause, self.lines[self.rows[at]])

    def split(self, mark: str | None) -> "Tokens":
        """Split at `mark`, or at white space, and trim the pieces."""
        parts = _split(self.text, mark)
        rows = np.repeat(self.rows, pc.list_value_length(parts).to_numpy())
        return Tokens(pc.ascii_trim_whitespace(parts.flatten()), rows, self.lines, self.source)

    def filled(self) -> "Tokens":
        return self[pc.binary_length(self.text).to_numpy() > 0]

    def pairs(self, mark: str | None, width: int) -> tuple[np.ndarray, "Tokens"]:
        """Split each token into an index below `width` and a value; no row may repeat one."""
        parts = _split(self.text, mark, max_splits=1)
        alone = np.flatnonzero(pc.list_value_length(parts).to_numpy() != 2)
        if len(alone):
            raise self.error(alone[0], f"{{}} is not of the form 'index{mark or ' '}value'.")
        indices = self.with_text(pc.list_element(parts, 0)).indices(width)
        cells = self.rows * width + indices
        if (np.diff(cells) <= 0).any():
            order = np.argsort(cells, kind="stable")
            if len(repeated := order[1:][np.diff(cells[order]) == 0]):
                raise self.error(repeated[0], "{} repeats an index of its row.")
        return indices, self.with_text(pc.list_element(parts, 1))

    def indices(self, limit: int) -> np.ndarray:
        indices = self._cast(pa.int64(), "{} is not an index.")
        if len(outside := np.flatnonzero((indices < 0) | (indices >= limit))):
            raise self.error(outside[0], f"the index {{}} is not between 0 and {limit - 1:,}.")
        return indices

    def numbers(self) -> np.ndarray:
        return self._cast(pa.float64(), "{} is not a number.")

    def _cast(self, kind: pa.DataType, cause: str) -> np.ndarray:
        if (values := cast(self.text, kind)) is not None:
            return values
        # Arrow does not say where it failed, so bisect.
        low, high = 0, len(self.text)
        while high - low > 1:
            middle = (low + high) // 2
            fine = cast(self.text[low:middle], kind) is not None
            low, high = (middle, high) if fine else (low, middle)
        raise self.error(low, cause)


def cast(text: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    """Convert strings to numbers, nulls to NaN; None if any of them is no number."""
    try:
        return pc.cast(text, kind).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def mask(condition: pa.Array) -> np.ndarray:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def blank_out(text: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, text.type), text) if mask(where).any() else text


def _split(text: pa.Array, mark: str | None, max_splits: int | None = None) -> pa.Array:
    if mark is None:
        return pc.ascii_split_whitespace(text, max_splits=max_splits)
    return pc.split_pattern(text, mark, max_splits=max_splits)
