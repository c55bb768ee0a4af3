"""Read the formats with one row to a line: LIBSVM, extreme classification and fastText."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.labels import marks, read_labels, read_tags
from skmlx._runtime.display import shown
from skmlx._runtime.memory import TooLargeError, check_memory
from skmlx.datasets._dataset import Dataset
from skmlx.datasets._limits import MAX_CELL
from skmlx.datasets._request import Request, Target, no_target
from skmlx.datasets._source import Source, blocks
from skmlx.datasets._targets import flag_target, tag_target
from skmlx.datasets._tokens import Tokens

LABEL_PREFIX = "__label__"
NAMES_COMMENT = "# names: "
SIZES = re.compile(r"\s*(\d{1,30})\s+(\d{1,30})\s+(\d{1,30})\s*")

_MAX_INDEX = 2**31 - 1
# Even a small file may be this wide, since features are often hashed.
_ALWAYS_POSSIBLE = 2**24 + 2**20

# fastText ends a word at ASCII white space and at a zero byte, and nowhere else.
_SPACES = " \t\n\r\v\f\0"
_FASTTEXT_LABEL = re.compile(f"(?<![^{_SPACES}]){LABEL_PREFIX}([^{_SPACES}]+)[{_SPACES}]*")
# The labels end where the first word with a colon starts.
_ROW_START = re.compile(r"[\s,]*+([^:]*+\Z|[^:]*[\s,]|)(?:qid:(\S+))?")
_BASES = {"zero": 0, "one": 1}
_STATED_BASE = re.compile(r"indices are (zero|one)-based")
_WHOLE = re.compile(r"\+?(-?\d{1,18})(?:\.0*)?", re.ASCII)


@dataclass(frozen=True)
class _Header:
    """What the lines above the rows say. `n_lines` is how many they are."""

    n_lines: int = 0
    first_index: int | None = None
    features: list[str] | None = None
    labels: list[str] | None = None
    n_rows: int | None = None

    @property
    def has_names(self) -> bool:
        return self.features is not None and self.n_rows is None


def read_fasttext(request: Request) -> Iterator[Dataset]:
    source, names = request.source, request.like.used if request.like else ["text"]
    if len(names) != 1:
        raise source.error(f"it holds one text a row, but {len(names)} features are needed.")
    lines = source.lines("\n")
    first = next(lines, "")
    # A carriage return is a space, unless the file ends all its lines with one.
    lines = chain([first], lines) if first.endswith("\n") else iter(first.split("\r"))
    numbered = (row for row in enumerate(lines, start=1) if row[1].strip(_SPACES))
    for batch in request.batches(blocks(numbered, request.chunk_rows)):
        places, texts, tags = [], [], []
        for place, row in chain.from_iterable(zip(*block, strict=True) for block in batch):
            parts = _FASTTEXT_LABEL.split(row)
            if len(row) > MAX_CELL:
                raise source.error(f"the text is over the limit of {MAX_CELL:,} characters.", place)
            if row.count(LABEL_PREFIX) > len(parts) // 2 and request.labels != []:
                _check_prefixes(parts, source, place)
            places.append(place)
            texts.append("".join(parts[::2]).strip())
            tags.append(parts[1::2])
        target = no_target(len(tags)) if request.labels == [] else tag_target(read_tags(tags))
        X = pd.DataFrame({names[0]: texts})
        yield request.dataset(X, names, target, [LABEL_PREFIX], rows=places)


def _check_prefixes(parts: list[str], source: Source, line: int) -> None:
    """Refuse labels that fastText would miss. The text of a labelled row may name the prefix."""
    for part in parts[1::2] or parts:
        if LABEL_PREFIX in part:
            cause = (
                f"in {shown(part)}, {LABEL_PREFIX} does not start a word. Put a space before it."
            )
            raise source.error(cause, line)


def read_libsvm(request: Request) -> Iterator[Dataset]:
    """Read ``label,label index:value ...``, below comments or a line of sizes."""
    source = request.source
    header, lines = _read_header(enumerate(source.lines(), start=1), source)
    # One space is a row with no label and no feature.
    cut = ((at, line.partition("#")[0], line) for at, line in lines)
    rows = ((at, row) for at, row, line in cut if row.strip() or line == " \n")
    first_index, n_rows = header.first_index, 0
    parsed = (_parse(*block, header, source) for block in blocks(rows, request.chunk_rows))
    for batch in request.batches(parsed):
        X = sparse.vstack([block.X for block in batch], format="csr")
        places = [line for block in batch for line in block.lines]
        tags = [row for block in batch for row in block.tags]
        queries = [query for block in batch for query in block.queries]
        n_rows += len(places)
        first_index = _first_index(X, first_index, header, request)
        X, names, notes = _columns(X, first_index, header, request)
        wanted = request.labels != []
        target = _target(tags, places, header, request) if wanted else no_target(len(tags))
        ignored = pd.DataFrame({"qid": queries}) if any(queries) else None
        numbers = np.subtract(places, header.n_lines)
        yield request.dataset(
            X, names, target, (), ignored, numbers, notes, first_index=first_index
        )
    if header.n_rows not in (None, n_rows):
        cause = f"the header claims {header.n_rows:,} rows, but there are {n_rows:,}."
        raise source.error(cause, header.n_lines)


def _read_header(
    lines: Iterator[tuple[int, str]], source: Source
) -> tuple[_Header, Iterator[tuple[int, str]]]:
    """Return the header, and the lines below it."""
    header = _Header()
    for number, line in lines:
        if line.startswith(NAMES_COMMENT + "{"):
            try:
                names = json.loads(line.removeprefix(NAMES_COMMENT))
                features, labels = (list(map(str, names[part])) for part in ("features", "labels"))
            except (ValueError, LookupError, TypeError):
                raise source.error("the comment with the names is damaged.", number) from None
            return _Header(number, 1, features, labels), lines
        if sizes := SIZES.fullmatch(line):
            return _read_sizes(sizes, number, source), lines
        if line.lstrip().startswith("#"):
            stated = _STATED_BASE.search(line)
            header = _Header(number, _BASES[stated[1]] if stated else header.first_index)
        elif line.strip() or line == " \n":
            return header, chain([(number, line)], lines)
    return header, lines


def _read_sizes(sizes: re.Match[str], number: int, source: Source) -> _Header:
    n_rows, n_features, n_labels = map(int, sizes.groups())
    claim = f"the header claims {n_rows:,} rows, {n_features:,} features and {n_labels:,} labels"
    _check_size(max(n_features, n_labels), claim, source, number)
    if source.inner == source.path and n_rows > source.path.stat().st_size:
        raise source.error(f"{claim}, but the file has fewer bytes than that has rows.", number)
    return _Header(number, 0, _numbered(0, n_features), list(map(str, range(n_labels))), n_rows)


def _check_size(n_names: int, claim: str, source: Source, line: int | None = None) -> None:
    if n_names > min(_MAX_INDEX, _ALWAYS_POSSIBLE + 100 * source.path.stat().st_size):
        raise source.error(f"{claim}, which is impossible for a file of its size.", line)
    try:
        check_memory(100 * n_names, "Naming that many", "Renumber them without gaps.")
    except TooLargeError as error:
        raise source.error(f"{claim}. {error}", line) from None


def _numbered(start: int, stop: int) -> list[str]:
    return [f"feature_{index}" for index in range(start, stop)]


class _Block(NamedTuple):
    """Features under the file's own indices, and each row's line, labels and qid."""

    X: sparse.csr_matrix
    lines: list[int]
    tags: list[list[str]]
    queries: list[str | None]


def _parse(lines: list[int], rows: list[str], header: _Header, source: Source) -> _Block:
    # Rows with the same labels share one list: a list for each keeps the garbage collector busy.
    tags_of: dict[str, list[str]] = {}
    tags, queries, features = [], [], []
    for line, row in zip(lines, rows, strict=True):
        start = _ROW_START.match(row)
        assert start is not None  # every part of the pattern is optional
        joined = start[1]
        if joined not in tags_of:
            tags_of[joined] = joined.replace(",", " ").split()
            if len(tags_of[joined]) > joined.count(",") + 1:
                cause = f"{shown(joined.strip())} is not a list of labels joined by commas."
                raise source.error(cause, line)
        tags.append(tags_of[joined])
        queries.append(start[2])
        features.append(row[start.end() :])
    first_index = header.first_index or 0
    limit = _MAX_INDEX if header.features is None else first_index + len(header.features)
    entries = Tokens.of_lines(features, lines, source).split(None).filled()
    columns, values = entries.pairs(":", limit)
    if first_index and len(zero := np.flatnonzero(columns == 0)):
        raise values.error(zero[0], "the features of this file are numbered from 1, not 0.")
    X = sparse.csr_matrix((values.numbers(), (values.rows, columns)), (len(rows), limit))
    return _Block(X, lines, tags, queries)


def _first_index(X: sparse.csr_matrix, known: int | None, header: _Header, request: Request) -> int:
    """The number of the first feature: what the file says, else what the training data had."""
    trained = request.like.first_index if request.like else None
    has_zero = X.indices.min(initial=1) == 0
    # A file that never uses the index 0 may count from 0 all the same.
    if trained == 1 and header.features is None and (has_zero or header.first_index == 0):
        raise request.source.error(
            "its features are numbered from 0, but those of the training data were read as "
            "numbered from 1. Number both files alike; if the training file counts from 0 too, "
            "start it with the line '# Column indices are zero-based' and train again."
        )
    if known is not None:
        return known
    if trained is not None:
        return trained
    return 0 if has_zero else 1


def _columns(
    X: sparse.csr_matrix, first_index: int, header: _Header, request: Request
) -> tuple[sparse.csr_matrix, list[str], list[str]]:
    """Return the features that are wanted, their names, and notes on those that are not."""
    like, source, names, notes = request.like, request.source, header.features, []
    if names is None:
        stop = max(int(X.indices.max(initial=0)), first_index) + 1
        _check_size(0 if like else stop, f"a feature has the index {stop - 1:,}", source)
        names = like.features if like else _numbered(first_index, stop)
        notes.append(f"Features are numbered from {first_index}.")
        if stop > first_index + len(names):
            notes.append("Features beyond the training data's last are left out, as new words are.")
    X = X[:, first_index : first_index + len(names)]
    X.eliminate_zeros()
    if like is not None and not header.has_names:
        if len(names) != len(like.features):
            raise source.error(
                f"it has {len(names):,} features, but the training data has {len(like.features):,}."
            )
        return X, like.features, notes
    if like is None and request.ignore is None:
        return X, names, notes
    kept = request.roles(names, []).features
    return X[:, list(kept.values())], list(kept), notes


def _target(tags: list[list[str]], lines: list[int], header: _Header, request: Request) -> Target:
    like, written = request.like, read_tags(tags)
    names = [_plain(name) for name in written.space.names]
    by_label = written.on.tocsc()
    first_rows = by_label.indices[by_label.indptr[:-1]]
    tokens = Tokens.of_lines(names, [lines[row] for row in first_rows], request.source)
    if header.labels is not None:
        columns = tokens.indices(len(header.labels))[written.on.indices]
        shape = (len(tags), len(header.labels))
        on = sparse.csr_array((written.on.data, columns, written.on.indptr), shape)
        if like and not header.has_names and len(like.label_names) == shape[1]:
            return flag_target(on, None, like.label_names)
        return flag_target(on, None, header.labels)
    is_number = [bool(_WHOLE.fullmatch(name)) for name in names]
    if any(is_number) and not all(is_number):
        raise tokens.error(is_number.index(False), "{} is no whole number, as other labels are.")
    # LIBSVM's own binary form has the one label -1 or +1 in each row.
    is_classes = like.label_form == "classes" if like else "-1" in names
    if is_classes and all(is_number) and all(len(row) == 1 for row in tags):
        return Target(read_labels(np.array(names, np.int64)[written.on.indices]), "classes")
    spelling = {_plain(str(name)): str(name) for name in like.label_names} if like else {}
    merged = read_tags([spelling.get(name, name)] for name in names)
    return tag_target(replace(merged, on=marks(written.on @ merged.on)))


def _plain(label: str) -> str:
    """Labels are numbers here, so 1, +1 and 1.0 are the same."""
    whole = _WHOLE.fullmatch(label)
    return whole[1] if whole else label
