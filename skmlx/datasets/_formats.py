"""Tell a file's format from its ending, or else from its first lines."""

import re
from itertools import islice

from skmlx._runtime.checks import check_option
from skmlx.datasets._dataset import Layout
from skmlx.datasets._line_formats import LABEL_PREFIX, SIZES
from skmlx.datasets._request import Request, key
from skmlx.datasets._source import Source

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


def _only_text(like: Layout | None) -> str | None:
    """The name of the training data's one feature, if that is text."""
    if like is None or len(like.used) != 1:
        return None
    return like.used[0] if like.text is None or like.used[0] in like.text else None


def find_format(source: Source, given: str | None, request: Request) -> str:
    ending = source.inner.suffix.lower()
    if given is not None:
        allowed = [*ENDINGS.values(), "text"] if _only_text(request.like) else ENDINGS.values()
        check_option("format", given, dict.fromkeys(allowed))
        return given
    if ending in (".xls", ".ods"):
        raise source.error(f"{ending} workbooks cannot be read. Save it as .xlsx or as CSV.")
    return ENDINGS.get(ending) or _format_of_lines(source, request)


def _format_of_lines(source: Source, request: Request) -> str:
    like = request.like
    filled = (line for line in map(str.strip, source.lines()) if line and line[0] not in "#%")
    lines = list(islice(filled, 20)) or [""]
    if lines[0].lower().startswith("@relation"):
        return "arff"
    if lines[0].startswith('{"'):
        return "jsonl"
    if any(LABEL_PREFIX in line for line in lines) or (like and LABEL_PREFIX in like.label_columns):
        return "fasttext"
    if like and (name := _only_text(like)) and request.header is None and not request.delimiter:
        cells = {key(cell.strip('"')) for line in lines[:5] for cell in re.split("[,;\t|]", line)}
        is_like_training = like.header is False and all(str(like.delimiter) in at for at in lines)
        return "csv" if key(name) in cells or is_like_training else "text"
    n_sparse_rows = sum(1 for line in lines if _LIBSVM_ROW.match(line))
    return "libsvm" if SIZES.fullmatch(lines[0]) or 2 * n_sparse_rows >= len(lines) else "csv"
