"""Write a data set as ARFF, LIBSVM or CSV."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.features import as_csr, is_text
from skmlx._data.labels import Labels
from skmlx._runtime.atomic import atomic_write
from skmlx._runtime.checks import check_option
from skmlx._runtime.display import listed, spreadsheet_text
from skmlx.datasets._arff_header import ROLE_COMMENT, find_xml, read_nominal, read_xml
from skmlx.datasets._dataset import CLASS_COLUMN, Dataset, Layout, with_gaps
from skmlx.datasets._formats import ENDINGS
from skmlx.datasets._line_formats import NAMES_COMMENT
from skmlx.datasets._source import OPENERS, Source

_BLOCK_CELLS = 2**18
# Beyond this, a float64 does not hold every whole number.
_MAX_EXACT = 2**53
_ROUNDS = (
    "which a sparse file would round. Write a frame to ARFF or CSV, or convert them to floats."
)
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


def save_file(dataset: Dataset, path: str | PathLike, *, format: str | None = None) -> None:
    """Write a data set so that ``load_file(path, like=dataset)`` reads it back equal.

    A file that is already there is replaced only once the new one is complete.

    Parameters
    ----------
    dataset : Dataset
        What to write. ``Dataset(X, Y)`` makes one from arrays, frames, texts or tags.
    path : str or path
        The file. The endings .gz, .bz2 and .xz compress it.
    format : {"arff", "csv", "tsv", "libsvm", "xmc"}, default=None
        By default the ending tells, and .txt means LIBSVM. ARFF (MEKA's kind, sparse if ``X``
        is) and CSV have a 0/1 column for each label, after the features and the ignored
        columns. LIBSVM keeps the names in a first comment line; "xmc" has the sizes there
        instead. These two hold only floats: no ignored columns, and no gaps among the labels.
    """
    if not isinstance(dataset, Dataset):
        raise TypeError(
            f"save_file takes a Dataset and then a path, not a {type(dataset).__name__}. "
            "Make one with Dataset(X, Y)."
        )
    target = Source(Path(path).expanduser())
    ending = target.inner.suffix.lower()
    format = format or {**ENDINGS, ".txt": "libsvm"}.get(ending)
    check_option("format", format, ["arff", "csv", "tsv", "libsvm", "xmc"])
    if target.path.suffix.lower() == ".zip":
        raise ValueError(f"Cannot write {path}: compress with .gz, .bz2 or .xz instead.")
    X, labels = _features(dataset), dataset.labels
    features = list(map(str, dataset.feature_names))
    if X.shape != (len(labels), len(features)):
        raise ValueError(
            f"X has the shape {X.shape}, but there are {len(labels)} rows of labels and "
            f"{len(features)} feature names."
        )
    ignored = pd.DataFrame(index=range(len(labels))) if dataset.ignored is None else dataset.ignored
    if len(ignored) != len(labels):
        raise ValueError(f"ignored has {len(ignored)} rows, but there are {len(labels)} of labels.")
    if format in ("libsvm", "xmc"):
        pieces = _libsvm(X, ignored, labels, features, with_sizes=format == "xmc")
    else:
        names = _column_names(dataset, ignored, labels)
        if format == "arff":
            pieces = _arff(X, ignored, labels, names, dataset, target)
        else:
            pieces = _csv(X, ignored, labels, names, dataset, "," if format == "csv" else "\t")
    opener = OPENERS.get(target.path.suffix.lower())
    with atomic_write(path) as raw, opener(raw, "wb") if opener else nullcontext(raw) as file:
        for piece in pieces:
            file.write(piece.encode())


def _features(dataset: Dataset) -> Any:
    X: Any = dataset.X
    if sparse.issparse(X):
        return as_csr(X)
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    return pd.DataFrame({"text": list(X)} if is_text(X) else X).infer_objects()


def _column_names(dataset: Dataset, ignored: pd.DataFrame, labels: Labels) -> list[str]:
    targets = labels.space.names.tolist()
    if labels.space.is_classes:
        targets = (dataset.layout and dataset.layout.label_columns[:1]) or [CLASS_COLUMN]
    names = list(map(str, [*dataset.feature_names, *ignored.columns, *targets]))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"Features and labels are columns of one table here, but {listed(repeated)} would "
            "name two of them. Change feature_names or label_names."
        )
    return names


def _number(value: float, gap: str) -> str:
    return gap if value != value else repr(value).removesuffix(".0")


def _is_numeric(dtype: Any) -> bool:
    return dtype.kind in "biuf"


def _is_rounded(values: Any) -> bool:
    """Whether a column or an array has integers that a float cannot hold."""
    if values.dtype.kind not in "iu":
        return False
    return bool(((values > _MAX_EXACT) | (values < -_MAX_EXACT)).any())


def _texts(column: pd.Series, gap: str, word: Callable[[str], str]) -> list[str]:
    """Write a column's cells. `gap` stands for a missing number or label."""
    if column.dtype.kind in "iu":
        return [gap if cell is pd.NA else str(cell) for cell in column.tolist()]
    if _is_numeric(column.dtype):
        values = column.to_numpy(np.float64, na_value=np.nan).tolist()
        return [_number(value, gap) for value in values]
    no_word = "?" if gap == "?" else ""
    return [no_word if pd.isna(cell) is True else word(str(cell)) for cell in column]


def _rows(
    X: Any,
    ignored: pd.DataFrame,
    labels: Labels,
    gap: str,
    word: Callable[[str], str],
    flags: dict[int, str] | None = None,
) -> Iterator[Iterator[tuple[str, ...]]]:
    """Yield the rows as text, in blocks."""
    step = max(64, _BLOCK_CELLS // (X.shape[1] + labels.shape[1]))
    for start in range(0, len(labels), step):
        rows = slice(start, start + step)
        features = pd.DataFrame(X[rows].toarray()) if sparse.issparse(X) else X.iloc[rows]
        target = pd.DataFrame(labels[rows].plain())
        if flags:
            target = target.map(lambda flag: flags.get(flag, gap))
        parts = features, ignored.iloc[rows], target
        columns = [_texts(column, gap, word) for part in parts for _, column in part.items()]
        yield zip(*columns, strict=True)


def _csv(
    X: Any,
    ignored: pd.DataFrame,
    labels: Labels,
    names: list[str],
    dataset: Dataset,
    delimiter: str,
) -> Iterator[str]:
    def written(rows: Any) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=delimiter).writerows(rows)
        return buffer.getvalue()

    yield written([map(spreadsheet_text, names)])
    yield from map(
        written, _rows(X, ignored, labels, "NA", spreadsheet_text, _flag_words(dataset.layout))
    )


def _flag_words(layout: Layout | None) -> dict[int, str] | None:
    """Words for off and on, where the options that a layout stores would misread 0 and 1."""
    if layout is None or layout.label_form != "flags":
        return None
    if layout.positive:
        is_taken = "false" in map(str.lower, layout.positive)
        return {0: "true" if is_taken else "false", 1: layout.positive[0]}
    return None if layout.cut is None or 0 < layout.cut <= 1 else {0: "false", 1: "true"}


def _quote(word: str) -> str:
    return word if re.fullmatch(r"[\w.+-]+", word) else f"'{word.translate(_ESCAPES)}'"


def _arff(
    X: Any,
    ignored: pd.DataFrame,
    labels: Labels,
    names: list[str],
    dataset: Dataset,
    target: Source,
) -> Iterator[str]:
    n_others = X.shape[1] + ignored.shape[1]
    label_names = names[n_others:]
    if (xml := find_xml(target)) and read_xml(xml, target, names) != label_names:
        raise ValueError(f"{xml} lists other labels for {target.path.name}. Choose another name.")
    if sparse.issparse(X):
        kinds = ["numeric"] * X.shape[1]
    else:
        kinds = [_arff_type(column) for _, column in X.items()]
    kinds += [_arff_type(column) for _, column in ignored.items()]
    kinds += ["string" if labels.space.is_classes else "{0,1}"] * len(label_names)
    # Comments have lines of their own, since some readers take none after a type.
    roles = dict.fromkeys(map(str, ignored.columns), "ignored")
    if labels.space.is_classes or (dataset.layout and dataset.layout.positive):
        roles |= dict.fromkeys(label_names, "classes" if labels.space.is_classes else "flags")
    yield f"@relation {_quote(f'{dataset.name}: -C {-len(label_names)}')}\n\n"
    for name, kind in zip(names, kinds, strict=True):
        if name in roles:
            yield f"{ROLE_COMMENT}{roles[name]}\n"
        yield f"@attribute {_quote(name)} {kind}\n"
    yield "\n@data\n"
    if not sparse.issparse(X):
        for rows in _rows(X, ignored, labels, "?", _quote):
            yield "".join(",".join(row) + "\n" for row in rows)
        return
    parts: list[Iterable[list[str]]] = [_entries(X, 0, " ", "?")]
    for at, (_, column) in enumerate(ignored.items(), start=X.shape[1]):
        parts.append([[f"{at} {cell}"] for cell in _texts(column, "?", _quote)])
    if labels.space.is_classes:
        parts.append([f"{n_others} {_quote(str(name))}"] for name in labels.plain())
    else:
        parts.append(_entries(with_gaps(labels), n_others, " ", "?"))
    for entries in zip(*parts, strict=True):
        yield "{" + ",".join(chain.from_iterable(entries)) + "}\n"


def _arff_type(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = ",".join(_quote(str(value)) for value in column.dtype.categories)
        # Values that look like numbers would be read back as numbers.
        if values and read_nominal(values)[1] is None:
            return f"{{{values}}}"
    return "numeric" if _is_numeric(column.dtype) and not _is_rounded(column) else "string"


def _entries(matrix: Any, first_index: int, mark: str, gap: str) -> Iterator[list[str]]:
    """Yield each row's non-zero cells, as index, `mark` and value."""
    if _is_rounded(matrix.data):
        raise ValueError(f"X holds integers beyond {_MAX_EXACT:,}, {_ROUNDS}")
    step = max(1, _BLOCK_CELLS * matrix.shape[0] // max(1, matrix.nnz))
    for start in range(0, matrix.shape[0], step):
        block = matrix[start : start + step].astype(np.float64)
        block.sum_duplicates()
        cells = zip((block.indices + first_index).tolist(), block.data.tolist(), strict=True)
        entries = [f"{index}{mark}{_number(value, gap)}" for index, value in cells]
        yield from (entries[low:high] for low, high in pairwise(block.indptr.tolist()))


def _libsvm(
    X: Any, ignored: pd.DataFrame, labels: Labels, features: list[str], with_sizes: bool
) -> Iterator[str]:
    if ignored.shape[1]:
        raise ValueError(
            f"LIBSVM has no place for the ignored column {listed(ignored.columns)}. Write ARFF or "
            "CSV, or set dataset.ignored = None to leave it out."
        )
    if not sparse.issparse(X):
        if words := [n for n, d in zip(features, X.dtypes, strict=True) if not _is_numeric(d)]:
            raise ValueError(
                f"LIBSVM holds only numbers, but {listed(words)} holds words. Write ARFF or CSV, "
                "or encode X with FeatureEncoder."
            )
        if large := [name for name, column in X.items() if _is_rounded(column)]:
            raise ValueError(f"{listed(large)} holds integers beyond {_MAX_EXACT:,}, {_ROUNDS}")
        X = sparse.csr_matrix(X.to_numpy(np.float64, na_value=np.nan))
    if labels.missing is not None:
        raise ValueError("LIBSVM cannot mark labels as not annotated (NaN). Write ARFF or CSV.")
    if with_sizes:
        yield f"{X.shape[0]} {X.shape[1]} {labels.shape[1]}\n"
    else:
        names = {"features": features, "labels": list(map(str, labels.space.names))}
        yield f"{NAMES_COMMENT}{json.dumps(names)}\n"
    tags, spans = list(map(str, labels.on.indices.tolist())), pairwise(labels.on.indptr.tolist())
    first_index = 0 if with_sizes else 1
    for (low, high), entries in zip(spans, _entries(X, first_index, ":", "nan"), strict=True):
        yield f"{','.join(tags[low:high])} {' '.join(entries)}\n"
