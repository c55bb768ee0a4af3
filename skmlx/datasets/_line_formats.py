"""Read the formats with one row to a line: LIBSVM, extreme classification and fastText."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.labels import read_labels, read_tags
from skmlx._runtime.display import shown
from skmlx._runtime.memory import TooLargeError, check_memory
from skmlx.datasets._dataset import Dataset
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


@dataclass(frozen=True)
class _Declared:
    """What the first line of a file says about it."""

    features: list[str] | None = None
    labels: list[Any] | None = None
    first_index: int | None = None
    n_rows: int | None = None
    named: bool = False


def read_fasttext(request: Request) -> Iterator[Dataset]:
    label = re.compile(rf"(?<!\S){LABEL_PREFIX}(\S+)\s*")
    stripped = enumerate(map(str.strip, request.source.lines()), start=1)
    lines = (row for row in stripped if row[1])
    names = request.like.features if request.like else ["text"]
    if len(names) != 1:
        raise request.source.error(
            f"it holds one text a row, but {len(names)} features are needed."
        )
    for batch in request.batches(blocks(lines, request.chunk_rows)):
        rows = [row for _, block in batch for row in block]
        X = pd.DataFrame({names[0]: [label.sub("", row).rstrip() for row in rows]})
        wanted = request.labels != []
        target = tag_target(read_tags(map(label.findall, rows))) if wanted else no_target(len(X))
        yield request.dataset(X, names, target, [LABEL_PREFIX])


def read_libsvm(request: Request) -> Iterator[Dataset]:
    """Read ``label,label index:value ...``, below a line of sizes or of names if there is one."""
    source, like = request.source, request.like
    # One space is a row with no label and no feature.
    numbered = enumerate(source.lines(), start=1)
    lines: Iterator = (row for row in numbered if row[1].strip() or row[1] == " \n")
    first: tuple[int, str] = next(lines, (1, "#"))
    declared = _read_declaration(*first, source)
    if declared.features is None:
        lines = chain([first], lines)
    rows = ((at, line.partition("#")[0]) for at, line in lines if not line.startswith("#"))
    first_index = declared.first_index
    if first_index is None and like is not None:
        first_index = like.first_index
    n_rows = 0
    parsed = (_parse(*block, declared, source) for block in blocks(rows, request.chunk_rows))
    for batch in request.batches(parsed):
        X = sparse.vstack([features for features, _ in batch], format="csr")
        n_rows += X.shape[0]
        if first_index is None:
            first_index = int(X.indices.min(initial=1) > 0)
        X, names = _columns(X, first_index, declared, request)
        tags = [row for _, block in batch for row in block]
        target = no_target(len(tags)) if request.labels == [] else _target(tags, declared, request)
        yield request.dataset(X, names, target, first_index=first_index)
    if declared.n_rows not in (None, n_rows):
        raise source.error(
            f"the header claims {declared.n_rows:,} rows, but there are {n_rows:,}.", first[0]
        )


def _read_declaration(number: int, line: str, source: Source) -> _Declared:
    if line.startswith(NAMES_COMMENT + "{"):
        try:
            names = json.loads(line.removeprefix(NAMES_COMMENT))
            features, labels = (list(map(str, names[part])) for part in ("features", "labels"))
            return _Declared(features, labels, first_index=1, named=True)
        except (ValueError, LookupError, TypeError):
            raise source.error("the comment with the names is damaged.", number) from None
    if not (sizes := SIZES.fullmatch(line)):
        return _Declared()
    n_rows, n_features, n_labels = map(int, sizes.groups())
    claim = f"the header claims {n_rows:,} rows, {n_features:,} features and {n_labels:,} labels"
    _check_size(max(n_features, n_labels), claim, source, number)
    if source.inner == source.path and n_rows > source.path.stat().st_size:
        raise source.error(f"{claim}, but the file has fewer bytes than that has rows.", number)
    return _Declared(_numbered(0, n_features), list(map(str, range(n_labels))), 0, n_rows)


def _check_size(n_names: int, claim: str, source: Source, line: int | None = None) -> None:
    if n_names > min(_MAX_INDEX, _ALWAYS_POSSIBLE + 100 * source.path.stat().st_size):
        raise source.error(f"{claim}, which is impossible for a file of its size.", line)
    try:
        check_memory(100 * n_names, "Naming that many", "Renumber them without gaps.")
    except TooLargeError as error:
        raise source.error(f"{claim}. {error}", line) from None


def _numbered(start: int, stop: int) -> list[str]:
    return [f"feature_{index}" for index in range(start, stop)]


def _parse(
    lines: list[int], rows: list[str], declared: _Declared, source: Source
) -> tuple[sparse.csr_matrix, list[list[str]]]:
    """Return the features, under the indices that the file gives them, and each row's labels."""
    tags, features = [], []
    for line, row in zip(lines, rows, strict=True):
        colon = row.find(":")
        cut = len(row) if colon < 0 else max(row.rfind(" ", 0, colon), row.rfind("\t", 0, colon), 0)
        tags.append(row[:cut].replace(",", " ").split())
        features.append(row[cut:])
        if len(tags[-1]) > row.count(",", 0, cut) + 1:
            raise source.error(
                f"{shown(row[:cut])} is not a list of labels joined by commas.", line
            )
    labels = Tokens.of_lines(list(map(",".join, tags)), lines, source).split(",").filled()
    limit = _MAX_INDEX
    if declared.features is not None and declared.labels is not None:
        labels.indices(len(declared.labels))
        limit = len(declared.features) + (declared.first_index or 0)
    columns, values = (
        Tokens.of_lines(features, lines, source).split(None).filled().pairs(":", limit)
    )
    if declared.first_index and len(zero := np.flatnonzero(columns == 0)):
        raise values.error(zero[0], "the features of this file are numbered from 1, not 0.")
    X = sparse.csr_matrix((values.numbers(), (values.rows, columns)), (len(rows), limit))
    return X, tags


def _columns(
    X: sparse.csr_matrix, first_index: int, declared: _Declared, request: Request
) -> tuple[sparse.csr_matrix, list[str]]:
    like, source, names = request.like, request.source, declared.features
    if names is None:
        stop = max(int(X.indices.max(initial=0)), first_index) + 1
        _check_size(0 if like else stop, f"a feature has the index {stop - 1:,}", source)
        # Features that training never saw are dropped, as unknown words are.
        names = like.features if like else _numbered(first_index, stop)
    X = X[:, first_index : first_index + len(names)]
    X.eliminate_zeros()
    if like is not None and not declared.named:
        if len(names) != len(like.features):
            cause = (
                f"it has {len(names):,} features, but the training data has {len(like.features):,}."
            )
            raise source.error(cause)
        return X, like.features
    if like is None and request.ignore is None:
        return X, names
    kept = request.roles(names, []).features
    return X[:, list(kept.values())], list(kept)


def _target(tags: list[list[str]], declared: _Declared, request: Request) -> Target:
    like = request.like
    labels = read_tags(tags)
    found = labels.space.names.tolist()
    if declared.labels is not None:
        columns = np.array(found, dtype=np.int64)[labels.on.indices]
        on = sparse.csr_array(
            (labels.on.data, columns, labels.on.indptr), (len(tags), len(declared.labels))
        )
        by_position = like and not declared.named and len(like.label_names) == on.shape[1]
        return flag_target(on, None, like.label_names if like and by_position else declared.labels)
    # LIBSVM's own binary form has the one label -1 or +1 in each row.
    is_classes = like.label_form == "classes" if like else "-1" in found
    numbered = all(re.fullmatch(r"[-+]?\d{1,18}", name) for name in found)
    if is_classes and numbered and all(len(row) == 1 for row in tags):
        return Target(read_labels([int(row[0]) for row in tags]), "classes")
    return tag_target(labels)
