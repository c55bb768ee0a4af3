"""Features and labels with their names."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.features import count_rows, is_text
from skmlx._data.labels import Labels, LabelSpace, read_labels
from skmlx.preprocessing import MAX_DENSE_CELLS

CLASS_COLUMN = "class"


@dataclass(frozen=True)
class Layout:
    """How a training file was read, so that other files can be read the same way.

    It holds built-in types only: ``Layout(**dataclasses.asdict(layout))`` survives JSON.

    Attributes
    ----------
    features : list of str
        Names of the feature columns, in order.
    text : list of str or None
        The features that are not numbers. None leaves that to each file.
    container : {"frame", "array", "sparse"}
        What holds ``X``.
    label_columns : list of str
        The columns that hold the labels.
    label_form : {"flags", "tags", "classes"} or None
        Yes/no columns, one column of joined tags, or one column of classes.
    label_names : list
        The labels or classes, in order.
    sep : str or None
        What joins tags.
    first_index : int or None
        The number of the first feature in a LIBSVM file.
    format, encoding, sheet, delimiter, decimal : str or None
        As in `load_file`. Here and below, None means that the file gave no occasion to decide.
    header, quotes : bool or None
        As in `load_file`.
    n_columns : int or None
        The width of a table without a header.
    ragged : bool
        Whether further cells in a row are further tags.
    units : dict or None
        The unit, such as "%" or "kg", of each column of numbers that is written with one.
        With None, "25%" is 25 and not 0.25.
    optional : list of str
        The keys that some rows of a JSON file lacked.
    empty : list of str
        Features that were blank in every row. They are numbers, and a word in them is a gap.
    unused : list of str
        Features that a model has set aside. A file need not have them, and they are read as gaps.
    ignore : list of str
        The columns that were ignored.
    cell_format : dict or None
        How the cells that hold tags or classes are written.
    blank, minus_one, untagged, cut, positive, id
        As in `load_file`.
    long : bool
        Whether rows with the same `id` are one item.
    parents : dict or None
        The hierarchy of the labels.
    path_sep : str or None
        What joins the steps of labels that are paths.
    """

    features: list[str]
    text: list[str] | None = None
    container: str = "frame"
    label_columns: list[str] = field(default_factory=list)
    label_form: str | None = None
    label_names: list[Any] = field(default_factory=list)
    sep: str | None = None
    first_index: int | None = None
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    n_columns: int | None = None
    ragged: bool = False
    units: dict[str, str] | None = None
    optional: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    cell_format: dict[str, Any] | None = None
    blank: str | None = None
    minus_one: str | None = None
    untagged: str | None = None
    cut: float | None = None
    positive: list[str] | None = None
    id: str | None = None
    long: bool = False
    parents: dict[str, list[str]] | None = None
    path_sep: str | None = None

    @property
    def used(self) -> list[str]:
        """The features that a file must have."""
        unused = set(self.unused)
        return [name for name in self.features if name not in unused]


@dataclass(eq=False, repr=False)
class Dataset:
    """Features and labels with their names. It unpacks as ``X, Y = dataset``.

    Attributes
    ----------
    X : ndarray, CSR matrix or DataFrame of shape (n_rows, n_features)
        Features: a frame if the file is a table or holds words, else a matrix.
    Y : ndarray or CSR matrix of shape (n_rows, n_labels), or vector of shape (n_rows,)
        0/1 labels as int32, or as float32 with NaN where a cell is not annotated. It is sparse
        if it has more than 2**28 cells. A class column gives a vector.
    feature_names : list of str
        Name of each column of `X`.
    label_names : list
        Name of each column of `Y`, or the classes.
    name : str
        Name of the data set.
    ignored : DataFrame or None
        The columns that ``ignore=`` kept out of `X`, such as ids and groups.
    layout : Layout or None
        How the file was read.
    unseen : Labels or None
        The labels that a file read with ``like=`` has and the training data lacks.
    rows : ndarray of shape (n_rows,) or None
        Each row's place in its file, counted from 1 below the header. Skipped rows count too.
    notes : list of str
        How the file was read, in sentences: what was decided, and which rows were left out.
    parents : dict or None
        The parents of each label that has any, by name, if the labels have a hierarchy.

    Examples
    --------
    >>> Dataset(np.eye(2), np.array([[1, 0], [1, 1]]), label_names=["cat", "dog"]).Y_frame
       cat  dog
    0    1    0
    1    1    1
    """

    X: Any
    Y: Any
    feature_names: list[str] = field(default_factory=list)
    label_names: list[Any] = field(default_factory=list)
    name: str = "data"
    ignored: pd.DataFrame | None = None
    layout: Layout | None = None
    unseen: Labels | None = None
    rows: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    parents: dict[str, list[str]] | None = None

    def __post_init__(self) -> None:
        if not len(self.feature_names):
            width = 1 if is_text(self.X) else np.shape(self.X)[1]
            numbered = (f"feature_{index}" for index in range(width))
            self.feature_names = list(map(str, getattr(self.X, "columns", numbered)))
        if not len(self.label_names):
            self.label_names = read_labels(self.Y).space.names.tolist()

    @property
    def labels(self) -> Labels:
        """`Y` and `unseen` with their names, as every skmlx estimator and metric takes them."""
        labels = read_labels(self.Y)
        if labels.space.is_classes:
            return labels
        names = np.fromiter(self.label_names, dtype=object)
        dtype = labels.space.dtype
        if self.unseen is not None:
            names = np.append(names, self.unseen.space.names)
            labels = read_labels(sparse.hstack([with_gaps(labels), with_gaps(self.unseen)]))
        return replace(labels, space=LabelSpace(names, "frame", dtype))

    @property
    def Y_frame(self) -> pd.DataFrame:
        """`Y` as a 0/1 frame, so that a model fitted on it knows the labels by name."""
        labels = self.labels
        return pd.DataFrame(labels.dense(), columns=labels.space.names)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.Y))

    def __repr__(self) -> str:
        return (
            f"<Dataset {self.name!r}: {count_rows(self.X):,} rows, "
            f"{len(self.feature_names):,} features, {len(self.label_names):,} labels>"
        )


def layout_of(dataset: Dataset) -> Layout:
    """Describe a data set as if its labels were columns of a table."""
    X, features, names = dataset.X, list(dataset.feature_names), list(dataset.label_names)
    if isinstance(X, pd.DataFrame):
        kinds = zip(features, X.dtypes, strict=True)
        container, text = "frame", [name for name, dtype in kinds if dtype.kind not in "biuf"]
    elif is_text(X):
        container, text = "frame", features
    else:
        container, text = "sparse" if sparse.issparse(X) else "array", []
    if len(getattr(dataset.Y, "shape", ())) == 1:
        return Layout(features, text, container, [CLASS_COLUMN], "classes", names, units={})
    return Layout(
        features,
        text,
        container,
        list(map(str, names)),
        "flags",
        names,
        units={},
        parents=dataset.parents,
    )


def plain_target(labels: Labels) -> Any:
    """Return canonical labels in the form of `Dataset.Y`."""
    if labels.space.is_classes:
        classes = labels.space.names[labels.on.indices]
        # The dtype tells estimators that "Lyon, France" is one class and not two tags.
        return pd.Categorical(classes) if classes.dtype == object else classes
    if labels.shape[0] * labels.shape[1] <= MAX_DENSE_CELLS:
        return labels.dense()
    return with_gaps(labels)


def with_gaps(labels: Labels) -> sparse.csr_matrix:
    if labels.missing is None:
        return sparse.csr_matrix(labels.on, dtype=np.int32)
    return sparse.csr_matrix(labels.on + labels.missing * np.nan, dtype=np.float32)
