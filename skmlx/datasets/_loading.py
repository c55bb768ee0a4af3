"""Read a data set from a file of any supported format."""

import codecs
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from skmlx._data.hierarchy import read_parents
from skmlx._runtime.checks import check_integer
from skmlx._runtime.memory import check_memory
from skmlx._runtime.options import option
from skmlx.datasets._arff import read_arff
from skmlx.datasets._dataset import Dataset, Layout, layout_of
from skmlx.datasets._delimited import read_delimited, read_lines
from skmlx.datasets._formats import find_format
from skmlx.datasets._json import read_json
from skmlx.datasets._line_formats import read_fasttext, read_libsvm
from skmlx.datasets._parents_file import from_edges, read_parents_file
from skmlx.datasets._request import Columns, Request, as_columns
from skmlx.datasets._source import Source
from skmlx.datasets._stacking import stack
from skmlx.datasets._table import Table, concatenate, named_like, strings
from skmlx.datasets._tables import read_chunks, read_table

_LINE_READERS = {
    "arff": read_arff,
    "libsvm": read_libsvm,
    "xmc": read_libsvm,
    "fasttext": read_fasttext,
}


def load_file(
    path: str | PathLike | Iterable[str | PathLike],
    labels: Columns = None,
    *,
    ignore: Columns = None,
    like: Dataset | Layout | None = None,
    sep: str | None = None,
    text: Columns = None,
    format: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    quotes: bool | None = None,
    id: str | None = None,
    labels_file: str | PathLike | None = None,
    blank: str | None = None,
    minus_one: str | None = None,
    cut: float | None = None,
    positive: str | list[str] | None = None,
    untagged: str | None = None,
    label_key: str | None = None,
    match_case: bool | None = None,
    parents: str | PathLike | Mapping[Any, Any] | None = None,
    path_sep: str | None = None,
) -> Dataset:
    """Read features and labels from a file, plain or compressed (gz, bz2, xz, zip).

    Parameters
    ----------
    path : str, path or list of them
        CSV, TSV, Parquet, JSON Lines, xlsx, ARFF, LIBSVM, extreme-classification or fastText.
        Several files with the same columns are read as one.
    labels : str, list, int or path, default=None
        Columns of tags, yes/no columns, or one column of classes. Give names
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
        What joins the tags, if it should not be found as `encode_labels` finds it. With
        "none", each cell is one tag or class.
    text : str or list, default=None
        Columns of a table that are words although they look like numbers, such as post codes.
    format : str, default=None
        "arff", "csv", "tsv", "parquet", "jsonl", "xlsx", "libsvm", "xmc" or "fasttext"; with
        `like`, also "text", for one text a line. By default the file's ending tells, or else
        its first lines.
    encoding : str, default=None
        Encoding of a text file, such as "cp1252" or "utf-16". By default it is UTF-8, or that
        of `like` if the text is not UTF-8.
    header, delimiter, decimal, sheet, quotes : default=None
        Whether a table has a header, its delimiter, its decimal mark ("." or ","), the name of
        its sheet, and whether quotes enclose cells. By default each is found from the content.
    id : str, default=None
        The column that identifies an item. Rows with the same id are one item, with the tags of
        all. With "none", each row stands alone.
    labels_file : str or path, default=None
        A second table that has the labels, joined on `id`, or on the one column that both have.
        `labels` then names its columns; by default they are all but the id.
    blank, minus_one : {"off", "unknown"}, default=None
        What a blank and a -1 mean in yes/no columns: no, or not annotated.
    cut : float, default=None
        A label is on where its column, such as a share of votes, is at least this.
    positive : str or list, default=None
        The words that mean yes in yes/no columns, such as "present". Other words mean no.
    untagged : {"off", "drop"}, default=None
        Whether rows with blank labels have no label, or are not labelled yet and left out.
    label_key : str, default=None
        The field that names a label, where the labels are JSON objects.
    match_case : bool, default=None
        Whether tags that differ only in letter case are different labels. By default words
        are merged, with a warning.
    parents : path or dict, default=None
        A hierarchy: ``{child: parents}`` as a dict or a JSON file, a table with the columns
        child and parent, MULAN's XML, or a path on each line. Rows get their labels' ancestors.
    path_sep : str, default=None
        What joins the steps of labels that are paths, such as "/", or "none". By default
        arrows do, as in "Money > Billing".

    Returns
    -------
    Dataset
        It unpacks as ``X, Y``.

    Raises
    ------
    FileFormatError
        If the file is broken, lacks a column, or can be read in two ways. The message has its
        name, the line, the cause and the option that settles it.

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
    paths = [path] if isinstance(path, str | PathLike) else list(path)
    like = _layout(like)
    sources = [open_source(each, encoding, like) for each in paths]
    if not sources or len({source.path.resolve() for source in sources}) < len(sources):
        raise ValueError(
            f"Name at least one file, and each only once, not {list(map(str, paths))}."
        )
    request = _request(
        sources[0],
        labels,
        ignore,
        like,
        sep=sep,
        text=text,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        sheet=sheet,
        quotes=quotes,
        id=id,
        labels_file=labels_file,
        blank=blank,
        minus_one=minus_one,
        cut=cut,
        positive=positive,
        untagged=untagged,
        label_key=label_key,
        match_case=match_case,
        parents=parents,
        path_sep=path_sep,
    )
    files = [
        (replace(request, source=each), find_format(each, format, request)) for each in sources
    ]
    if any(format in _LINE_READERS for _, format in files):
        parts = [_read_line_format(*file) for file in files]
        return parts[0] if len(parts) == 1 else stack(parts, request)
    if labels_file is None:
        return read_table(_whole_table(files), request)
    label_source = open_source(labels_file, encoding, like)
    of_labels = replace(request, source=label_source, ignore=None, sheet=None)
    label_table = _whole_table([(of_labels, find_format(label_source, None, of_labels))])
    return read_table(_whole_table(files), request, label_table)


def iter_file(
    path: str | PathLike,
    like: Dataset | Layout,
    labels: Columns = (),
    *,
    chunk_rows: int = 10_000,
    ignore: Columns = None,
    format: str | None = None,
    encoding: str | None = None,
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
    if options.get("labels_file") is not None:
        raise ValueError("Labels from a second file cannot be read in pieces. Use load_file.")
    layout = _layout(like)
    source = open_source(path, encoding, layout)
    request = _request(source, labels, ignore, layout, chunk_rows=chunk_rows, **options)
    format = find_format(source, format, request)
    if format in _LINE_READERS:
        return _not_empty(_LINE_READERS[format](request), source)
    return _not_empty(read_chunks(_blocks(request, format), request, chunk_rows), source)


def _layout(like: Dataset | Layout | None) -> Layout | None:
    return (like.layout or layout_of(like)) if isinstance(like, Dataset) else like


def open_source(path: str | PathLike, encoding: str | None, like: Layout | None) -> Source:
    source = Source(Path(path).expanduser())
    if encoding is None and like and like.encoding and source.may_be_in(like.encoding):
        encoding = like.encoding
    try:
        is_utf8 = encoding is None or codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise ValueError(f"Python does not know {option('encoding', encoding)}.") from None
    return source if is_utf8 else replace(source, encoding=str(encoding))


def _request(
    source: Source, labels: Columns, ignore: Columns, like: Layout | None, **options: Any
) -> Request:
    for name in "sep", "delimiter":
        if options.get(name) == r"\t":  # as a shell passes it
            options[name] = "\t"
    if isinstance(options.get("positive"), str):
        options["positive"] = options["positive"].split(",")
    if isinstance(parents := options.get("parents"), str | PathLike):
        options["parents"] = read_parents_file(open_source(parents, None, None), small_table)
    elif parents is not None:
        options["parents"] = from_edges(read_parents(parents).items())
    if options.get("path_sep") == "":
        raise ValueError(f'{option("path_sep")} must not be empty. For no paths, pass "none".')
    return Request(source, as_columns(labels), as_columns(ignore), like, **options)


def small_table(source: Source) -> list[list[str]]:
    """The cells of a small table, with its header."""
    request = Request(source, [], header=False, takes_options=False)
    usual = {".xlsx": "xlsx", ".tsv": "tsv"}.get(source.inner.suffix.lower(), "csv")
    columns = (
        strings(cells).to_pylist() for cells in _whole_table([(request, usual)]).data.columns
    )
    return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def _not_empty(datasets: Iterator[Dataset], source: Source) -> Iterator[Dataset]:
    if (first := next(datasets, None)) is None:
        raise source.error("it has no rows of data.")
    yield first
    yield from datasets


def _read_line_format(request: Request, format: str) -> Dataset:
    if format not in _LINE_READERS:
        raise request.source.error("a table cannot be read as one with files of another kind.")
    for name in "labels_file", "id", "untagged":
        if getattr(request, name) not in (None, "none", "off"):
            raise request.source.error(f"{option(name)} is for tables, but this is {format}.")
    [dataset] = _not_empty(_LINE_READERS[format](request), request.source)
    return dataset


def _whole_table(files: list[tuple[Request, str]]) -> Table:
    """Read the files into one table, so that each decision rests on all their rows."""
    tables: list[Table] = []
    n_bytes = 0
    for request, format in files:
        blocks = []
        for block in _blocks(request, format):
            blocks.append(block)
            n_bytes += block.data.get_total_buffer_size()
            if len(blocks) % 16 == 0:  # asking the system takes a millisecond
                check_memory(2 * n_bytes, f"Reading {request.source.path}", "Read fewer rows.")
        if not sum(map(len, blocks)):
            raise request.source.error("it has no rows of data.")
        table = concatenate(blocks)
        if n_skipped := table.rows[-1] - len(table):
            table = table.noting(
                f"Skipped {n_skipped:,} blank row(s) or repeated header(s) "
                f"in {request.source.path}."
            )
        tables.append(named_like(table, tables[0]) if tables else table)
    return concatenate(tables)


def _blocks(request: Request, format: str) -> Iterator[Table]:
    # The readers of Parquet and workbooks take a fifth of a second to import.
    if format == "jsonl":
        blocks = read_json(request)
    elif format == "text":
        blocks = read_lines(request)
    elif format == "parquet":
        from skmlx.datasets._parquet import read_parquet

        blocks = read_parquet(request)
    elif format == "xlsx":
        from skmlx.datasets._workbook import read_workbook

        blocks = read_workbook(request)
    else:
        blocks = read_delimited(request, "\t" if format == "tsv" else ",")
    return (replace(block, decisions=block.decisions | {"format": format}) for block in blocks)
