"""Read a data set from a file of any supported format."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from skmlx._runtime.checks import check_integer, check_option
from skmlx.datasets._arff import read_arff
from skmlx.datasets._dataset import Dataset, Layout, layout_of
from skmlx.datasets._delimited import read_delimited
from skmlx.datasets._line_formats import LABEL_PREFIX, SIZES, read_fasttext, read_libsvm
from skmlx.datasets._request import Columns, Request, as_columns
from skmlx.datasets._source import Source
from skmlx.datasets._table_files import read_json, read_parquet, read_workbook
from skmlx.datasets._tables import read_tables

ENDINGS = {
    ".arff": "arff",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".svm": "libsvm",
    ".libsvm": "libsvm",
    ".svmlight": "libsvm",
    ".xmc": "xmc",
    ".fasttext": "fasttext",
}
_LIBSVM_ROW = re.compile(r"([^\s:]+(, [^\s:]+)*\s+)?\d+:[-+.\deE]+(\s|$)")


def load_file(
    path: str | PathLike,
    labels: Columns = None,
    *,
    ignore: Columns = None,
    like: Dataset | Layout | None = None,
    sep: str | None = None,
    text: Columns = None,
    format: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    positive: list[str] | None = None,
) -> Dataset:
    """Read features and labels from a file, plain or compressed (gz, bz2, xz, zip).

    Parameters
    ----------
    path : str or path
        CSV, TSV, Parquet, JSON Lines, xlsx, ARFF, LIBSVM, extreme-classification or fastText.
    labels : str, list, int or path, default=None
        One column of joined tags, several yes/no columns, or one column of classes. Give names
        or globs, as a list or joined by commas; case and stray spaces do not matter. A number
        that names no column counts columns: 6 is the first six, -6 the last six. ``[]`` reads
        no labels. An ARFF file needs this only if it has no MULAN XML file beside it and no
        MEKA ``-C``, and also takes the XML file's path. The line formats mark their own labels.
    ignore : str or list, default=None
        Columns that are no features, named as `labels` are. ``Dataset.ignored`` keeps them.
    like : Dataset or Layout, default=None
        The training data. The result has its features and labels, matched by name, in its
        order and with its types. `labels` and `ignore` need not be repeated.
    sep : str, default=None
        What joins the tags, if it should not be found as `encode_labels` finds it.
    text : str or list, default=None
        Columns of a table that are words although they look like numbers, such as post codes.
    format : str, default=None
        "arff", "csv", "tsv", "parquet", "jsonl", "xlsx", "libsvm", "xmc" or "fasttext". By
        default the file's ending tells, or else its first lines.
    encoding : str, default="utf-8"
        Encoding of a text file, such as "cp1252" or "utf-16".
    header, delimiter, decimal, sheet : default=None
        Whether a table has a header, its delimiter, its decimal mark ("." or ",") and the name
        of its sheet. By default each is found from the content.

    Returns
    -------
    Dataset
        It unpacks as ``X, Y``.

    Raises
    ------
    FileFormatError
        If the file is broken, or lacks a column. The message has its name, line and cause.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "posts.csv")
    >>> _ = path.write_text("title,tags\\nJoin two tables,sql|php\\nMove semantics,c++\\n")
    >>> posts = load_file(path, labels="tags")
    >>> posts.label_names, posts.Y.tolist()
    (['c++', 'php', 'sql'], [[0, 1, 1], [1, 0, 0]])
    >>> folder.cleanup()
    """
    options: dict[str, Any] = {"sep": sep, "text": text, "header": header, "delimiter": delimiter}
    options |= {"decimal": decimal, "sheet": sheet, "positive": positive}
    [dataset] = _read(path, labels, ignore, like, format, encoding, **options)
    return dataset


def iter_file(
    path: str | PathLike,
    like: Dataset | Layout,
    labels: Columns = (),
    *,
    chunk_rows: int = 10_000,
    ignore: Columns = None,
    format: str | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> Iterator[Dataset]:
    """Read a file in pieces, in memory that does not grow with the number of rows.

    Parameters
    ----------
    path : str or path
        Any file that `load_file` reads.
    like : Dataset or Layout
        The training data, which gives every piece the same columns and types.
    labels : str, list or None, default=()
        By default no labels are read, and the file needs none. None reads those of `like`.
    chunk_rows : int, default=10000
        The most rows in a piece.
    ignore, format, encoding, **options
        As in `load_file`. ``Dataset.ignored`` has the columns named in `ignore` and all others
        that are neither features nor labels, as they are written.

    Yields
    ------
    Dataset
        The next rows.
    """
    check_integer("chunk_rows", chunk_rows)
    return _read(path, labels, ignore, like, format, encoding, chunk_rows=chunk_rows, **options)


def _read(
    path: str | PathLike,
    labels: Columns,
    ignore: Columns,
    like: Dataset | Layout | None,
    format: str | None,
    encoding: str,
    **options: Any,
) -> Iterator[Dataset]:
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise ValueError(f"encoding is {encoding!r}, which Python does not know.") from None
    source = Source(Path(path).expanduser(), "utf-8-sig" if is_utf8 else encoding)
    layout = like if not isinstance(like, Dataset) else like.layout or layout_of(like)
    request = Request(source, as_columns(labels), as_columns(ignore), layout, **options)
    check_option("decimal", request.decimal, [None, ".", ","])
    if request.delimiter is not None and len(request.delimiter) != 1:
        raise ValueError(f"delimiter must be one character, not {request.delimiter!r}.")
    format = format or _find_format(source, layout)
    check_option("format", format, dict.fromkeys(ENDINGS.values()))
    is_empty = True
    for dataset in _datasets(request, format):
        is_empty = False
        yield dataset
    if is_empty:
        raise source.error("it has no rows of data.")


def _datasets(request: Request, format: str) -> Iterator[Dataset]:
    match format:
        case "arff":
            return read_arff(request)
        case "libsvm" | "xmc":
            return read_libsvm(request)
        case "fasttext":
            return read_fasttext(request)
        case "jsonl":
            return read_tables(read_json(request), request, format)
        case "parquet":
            return read_tables(read_parquet(request), request, format)
        case "xlsx":
            return read_tables(read_workbook(request), request, format)
    return read_tables(read_delimited(request, "\t" if format == "tsv" else ","), request, format)


def _find_format(source: Source, like: Layout | None) -> str:
    ending = source.inner.suffix.lower()
    if ending in ENDINGS:
        return ENDINGS[ending]
    if ending in (".xls", ".ods"):
        raise source.error(f"{ending} workbooks cannot be read. Save it as .xlsx or as CSV.")
    filled = (line for line in map(str.strip, source.lines()) if line and line[0] not in "#%")
    lines = list(islice(filled, 20)) or [""]
    if lines[0].lower().startswith("@relation"):
        return "arff"
    if lines[0].startswith('{"'):
        return "jsonl"
    if any(LABEL_PREFIX in line for line in lines) or (like and LABEL_PREFIX in like.label_columns):
        return "fasttext"
    if SIZES.fullmatch(lines[0]) or 2 * sum(bool(_LIBSVM_ROW.match(line)) for line in lines) >= len(
        lines
    ):
        return "libsvm"
    return "csv"
