"""Write a data set as ARFF, LIBSVM or CSV."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.features import as_csr, count_rows, is_text, take_rows
from skmlx._data.labels import Labels
from skmlx._runtime.atomic import atomic_write
from skmlx._runtime.checks import check_option
from skmlx._runtime.display import listed, spreadsheet_text
from skmlx.datasets._arff_header import find_xml, read_nominal, read_xml
from skmlx.datasets._dataset import CLASS_COLUMN, Dataset, with_gaps
from skmlx.datasets._formats import ENDINGS
from skmlx.datasets._line_formats import NAMES_COMMENT
from skmlx.datasets._source import OPENERS, Source

_BLOCK_CELLS = 2**18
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
        is) and CSV have a 0/1 column for each label, after the features. LIBSVM keeps the names
        in a first comment line; "xmc" has the sizes there instead. These two hold only numbers,
        and no labels that are not annotated.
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
    if format in ("libsvm", "xmc"):
        pieces = _libsvm(X, labels, features, with_sizes=format == "xmc")
    elif format == "arff":
        pieces = _arff(X, labels, _column_names(dataset, labels), dataset.name, target)
    else:
        pieces = _csv(X, labels, _column_names(dataset, labels), "," if format == "csv" else "\t")
    opener = OPENERS.get(target.path.suffix.lower())
    with atomic_write(path) as raw, opener(raw, "wb") if opener else nullcontext(raw) as file:
        for piece in pieces:
            file.write(piece.encode())


def _features(dataset: Dataset) -> Any:
    X = dataset.X
    if sparse.issparse(X):
        return as_csr(X)
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    return pd.DataFrame({"text": list(X)} if is_text(X) else X).infer_objects()


def _column_names(dataset: Dataset, labels: Labels) -> list[str]:
    targets = labels.space.names.tolist()
    if labels.space.is_classes:
        targets = (dataset.layout and dataset.layout.label_columns[:1]) or [CLASS_COLUMN]
    names = list(map(str, [*dataset.feature_names, *targets]))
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


def _cells(X: Any, labels: Labels, gap: str, word: Callable[[str], str]) -> Iterator[Iterator]:
    """Yield the rows as text, in blocks. `gap` stands for a missing number or label."""

    def texts(column: pd.Series) -> list[str]:
        if _is_numeric(column.dtype):
            values = column.to_numpy(np.float64, na_value=np.nan).tolist()
            return [_number(value, gap) for value in values]
        no_word = "?" if gap == "?" else ""
        return [no_word if pd.isna(cell) is True else word(str(cell)) for cell in column]

    step = max(64, _BLOCK_CELLS // (X.shape[1] + labels.shape[1]))
    for start in range(0, count_rows(X), step):
        rows = slice(start, start + step)
        block = take_rows(X, rows)
        features = pd.DataFrame(block.toarray()) if sparse.issparse(block) else block
        target = pd.DataFrame(labels[rows].plain())
        columns = [texts(column) for part in (features, target) for _, column in part.items()]
        yield zip(*columns, strict=True)


def _csv(X: Any, labels: Labels, names: list[str], delimiter: str) -> Iterator[str]:
    def written(rows: Any) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=delimiter).writerows(rows)
        return buffer.getvalue()

    yield written([map(spreadsheet_text, names)])
    yield from map(written, _cells(X, labels, "NA", spreadsheet_text))


def _quote(word: str) -> str:
    return word if re.fullmatch(r"[\w.+-]+", word) else f"'{word.translate(_ESCAPES)}'"


def _arff(X: Any, labels: Labels, names: list[str], name: str, target: Source) -> Iterator[str]:
    label_names = names[X.shape[1] :]
    if (xml := find_xml(target)) and read_xml(xml, target, names) != label_names:
        raise ValueError(f"{xml} lists other labels for {target.path.name}. Choose another name.")
    dtypes = [X.dtype] * X.shape[1] if sparse.issparse(X) else X.dtypes
    kinds = [
        *map(_arff_type, dtypes),
        *["string" if labels.space.is_classes else "{0,1}"] * len(label_names),
    ]
    yield f"@relation {_quote(f'{name}: -C {-len(label_names)}')}\n\n"
    yield "".join(f"@attribute {_quote(n)} {kind}\n" for n, kind in zip(names, kinds, strict=True))
    yield "\n@data\n"
    if not sparse.issparse(X):
        for rows in _cells(X, labels, "?", _quote):
            yield "".join(",".join(row) + "\n" for row in rows)
        return
    if labels.space.is_classes:
        ends: Iterator = ([f"{X.shape[1]} {_quote(str(name))}"] for name in labels.plain())
    else:
        ends = _entries(with_gaps(labels), X.shape[1], " ", "?")
    for entries, end in zip(_entries(X, 0, " ", "?"), ends, strict=True):
        yield "{" + ",".join(entries + end) + "}\n"


def _arff_type(dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        values = ",".join(_quote(str(value)) for value in dtype.categories)
        # Values that look like numbers would be read back as numbers.
        if values and read_nominal(values)[1] is None:
            return f"{{{values}}}"
    return "numeric" if _is_numeric(dtype) else "string"


def _entries(matrix: Any, first_index: int, mark: str, gap: str) -> Iterator[list[str]]:
    """Yield each row's non-zero cells, as index, `mark` and value."""
    step = max(1, _BLOCK_CELLS * matrix.shape[0] // max(1, matrix.nnz))
    for start in range(0, matrix.shape[0], step):
        block = matrix[start : start + step].astype(np.float64)
        block.sum_duplicates()
        cells = zip((block.indices + first_index).tolist(), block.data.tolist(), strict=True)
        entries = [f"{index}{mark}{_number(value, gap)}" for index, value in cells]
        yield from (entries[low:high] for low, high in pairwise(block.indptr.tolist()))


def _libsvm(X: Any, labels: Labels, features: list[str], with_sizes: bool) -> Iterator[str]:
    if not sparse.issparse(X):
        if words := [n for n, d in zip(features, X.dtypes, strict=True) if not _is_numeric(d)]:
            raise ValueError(
                f"LIBSVM holds only numbers, but {listed(words)} holds words. Write ARFF or CSV, "
                "or encode X with FeatureEncoder."
            )
        X = sparse.csr_matrix(X.to_numpy(np.float64, na_value=np.nan))
    if labels.missing is not None:
        raise ValueError("LIBSVM cannot mark labels as not annotated (NaN). Write ARFF or CSV.")
    if with_sizes:
        yield f"{X.shape[0]} {X.shape[1]} {labels.shape[1]}\n"
    else:
        names = {"features": features, "labels": list(map(str, labels.space.names))}
        yield f"{NAMES_COMMENT}{json.dumps(names)}\n"
    tags = list(map(str, labels.on.indices.tolist()))
    rows = zip(
        pairwise(labels.on.indptr.tolist()),
        _entries(X, int(not with_sizes), ":", "nan"),
        strict=True,
    )
    for (low, high), entries in rows:
        yield f"{','.join(tags[low:high])} {' '.join(entries)}\n"
