"""The record of how a column of label cells is read, and the error for a cell that cannot be."""

from dataclasses import dataclass

# The value of ``sep`` which says that nothing joins tags.
NO_SEPARATOR = "none"


class CellError(ValueError):
    """A label cell is broken, or has two readings. `row` is its position among the cells."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True)
class CellFormat:
    """Every decision on how to read a column. ``CellFormat(**asdict(format))`` survives JSON.

    Attributes
    ----------
    form : {"tags", "classes", "integers", "positions", "keys", "annotations"}
        Tags, joined or listed; one class a row, as text or as a whole number; multi-hot vectors;
        dicts of 0/1 by label; or Label Studio's annotations.
    sep : str or None
        What joins tags in plain text; " " is any white space.
    other_seps : str
        Further marks that join tags, in a column that mixes them.
    nested : bool
        Whether a separator within brackets or quotes is part of the tag.
    runs_on : bool
        Whether a part in lower case continues the tag before it, as in "Slow, late or lost".
    key : str or None
        The field of an object that names its label ("*" for all), or Label Studio's question.
    pairs : bool
        Whether dicts are written without braces, as in "a:1,b:0".
    gaps : str
        The words, joined by spaces, that stand for a blank when they are a whole cell.
    width : int or None
        The length of the multi-hot vectors.
    absent : {"off", "unknown"}
        What a label is in a row that marks others as on or off but does not mention it.
    fold_case : bool or None
        Whether names that differ only in case are one label. None merges words, and refuses
        codes such as "Aa" and "aa".
    verbatim : bool
        Whether names may hold stray brackets and quotes.
    """

    form: str = "tags"
    sep: str | None = None
    other_seps: str = ""
    nested: bool = False
    runs_on: bool = False
    key: str | None = None
    pairs: bool = False
    gaps: str = ""
    width: int | None = None
    absent: str = "off"
    fold_case: bool | None = False
    verbatim: bool = False

    @property
    def is_classes(self) -> bool:
        return self.form in ("classes", "integers")
