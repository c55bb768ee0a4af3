"""Read ARFF files, dense and sparse."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from skmlx._data.labels import NO_SEPARATOR
from skmlx._runtime.display import listed, shown
from skmlx.datasets._arff_header import (
    QUOTED,
    Attribute,
    as_label,
    declared_parents,
    label_columns,
    read_header,
    unquote,
)
from skmlx.datasets._arff_hierarchy import read_hierarchy
from skmlx.datasets._dataset import Dataset
from skmlx.datasets._flags import Column
from skmlx.datasets._limits import MAX_CELL
from skmlx.datasets._request import Request, Roles, Target
from skmlx.datasets._source import Source, blocks
from skmlx.datasets._targets import flag_target, read_target
from skmlx.datasets._tokens import Tokens, blank_out, mask

_QUOTED_OR_COMMENT = re.compile(rf"(?<![^\s,{{])(?:{QUOTED})|%.*")
# Stands for a quoted value while rows are split, followed by the value's number.
_MARK = "\0"


def read_arff(request: Request) -> Iterator[Dataset]:
    source = request.source
    stripped = enumerate(map(str.strip, source.lines()), start=1)
    lines = ((number, line) for number, line in stripped if line)
    relation, attributes, data_line = read_header(lines, source)
    names = [each.name for each in attributes]
    apart = [at for at, each in enumerate(attributes) if each.role == "ignored"]
    roles = request.roles(names, label_columns(request, relation, attributes), apart)
    for at in roles.labels.values():
        attributes[at] = as_label(attributes[at], len(roles.labels), request)
    if [attributes[at].role for at in roles.labels.values()] == ["classes"]:
        request = replace(request, sep=request.sep or NO_SEPARATOR, match_case=True)
    known_text = request.like.text if request.like else None
    text = {*(known_text or []), *request.pick(names, request.text, "text")}
    for name in text.intersection(roles.features):
        each = attributes[roles.features[name]]
        attributes[roles.features[name]] = replace(each, is_string=not each.values, numbers=None)
    words = [name for name, at in roles.features.items() if attributes[at].is_words]
    numbers_in_training = [] if known_text is None else [name for name in words if name not in text]
    parser, nested = _Parser(attributes, source), declared_parents(request, roles.labels)
    data = (row for row in lines if row[1][0] != "%")
    parsed = ((at, parser.parse(at, rows)) for at, rows in blocks(data, request.chunk_rows))
    for batch in request.batches(parsed):
        numbers, matrices = zip(*batch, strict=True)
        matrix, places = _stacked(matrices), np.concatenate(numbers)
        target = _target(matrix, places, parser, roles, request)
        target = target._replace(parents=target.parents or nested or None)
        X = parser.columns(matrix, roles.features)
        for name in numbers_in_training:
            X[name] = _as_numbers(X[name], places, source)
        ignored = parser.frame(matrix, roles.ignored) if roles.ignored else None
        parser.strings.clear()
        yield request.dataset(X, roles.features, target, roles.labels, ignored, places - data_line)


def _stacked(matrices: tuple[Any, ...]) -> Any:
    if any(map(sparse.issparse, matrices)):
        return sparse.vstack(list(map(sparse.csr_matrix, matrices)), format="csr")
    return np.vstack(matrices)


def _as_numbers(words: pd.Series, lines: np.ndarray, source: Source) -> pd.Series:
    """Read words where the training data has numbers, such as ids that a float would round."""
    numbers = pd.to_numeric(words.astype(object), errors="coerce", dtype_backend="numpy_nullable")
    if len(wrong := np.flatnonzero(numbers.isna() & words.notna())):
        cause = f"{shown(words.name)} holds {shown(words[wrong[0]])}, but numbers in training."
        raise source.error(cause, lines[wrong[0]])
    return numbers


def _target(
    matrix: Any, lines: np.ndarray, parser: "_Parser", roles: Roles, request: Request
) -> Target:
    def error(cause: str, row: int) -> Exception:
        return request.source.error(cause, lines[row])

    cells = sparse.csr_matrix(matrix[:, list(roles.labels.values())])
    missing = cells.copy()
    missing.data = np.isnan(cells.data)
    words = any(parser.attributes[at].is_words for at in roles.labels.values())
    if roles.labels and not words and ((cells.data == 1) | missing.data).all():
        return flag_target(cells == 1, missing, list(roles.labels))
    frame = parser.frame(matrix, roles.labels)
    columns = {name: pa.array(np.asarray(frame[name]), from_pandas=True) for name in frame}
    written = [Column.of(name, column.cast(pa.string())) for name, column in columns.items()]
    attributes = [parser.attributes[at] for at in roles.labels.values()]
    if len(attributes) == 1 and attributes[0].hierarchy:
        return read_hierarchy(written[0], attributes[0], request, error)
    return read_target(written, len(lines), request, error)


class _Parser:
    """Turns rows into numbers. A word becomes its position among its attribute's values."""

    def __init__(self, attributes: list[Attribute], source: Source) -> None:
        self.attributes = attributes
        self.source = source
        self.strings: dict[str, int] = {}
        # Thousands of attributes share a few declarations, so values are looked up by those.
        declarations: dict[tuple, int] = {}
        self.kind = np.array(
            [
                declarations.setdefault((a.is_string, a.values, a.numbers), len(declarations))
                for a in attributes
            ]
        )
        self.meanings = [
            None
            if values is None
            else dict(zip(values, numbers or range(len(values)), strict=True))
            for _, values, numbers in declarations
        ]
        self.is_numeric = np.array([not a.is_string and a.values is None for a in attributes])
        # A sparse row leaves out a nominal's first value, which need not be 0.
        self.omitted = np.array(
            [np.nan if a.is_string else a.numbers[0] if a.numbers else 0.0 for a in attributes]
        )

    def parse(self, lines: list[int], rows: list[str]) -> Any:
        """Return a block of rows as a matrix, which is sparse if any row is."""
        quoted = self._set_aside_quoted(lines, rows)
        block = Tokens.of_lines(rows, lines, self.source)
        is_sparse = mask(pc.starts_with(block.text, "{"))
        if len(wrong := np.flatnonzero(is_sparse != mask(pc.ends_with(block.text, "}")))):
            raise block.error(
                wrong[0], "the row is cut short, or has a weight, which cannot be read."
            )
        shape = (len(rows), len(self.attributes))
        dense = self._dense_values(block[~is_sparse], quoted)
        if not is_sparse.any():
            return dense
        inside = block[is_sparse]
        entries = inside.with_text(
            pc.binary_slice(inside.text.view(pa.large_binary()), 1, -1).view(pa.large_string())
        )
        columns, tokens = entries.split(",").filled().pairs(None, shape[1])
        values = self._values(tokens, columns, quoted)
        matrix = sparse.csr_matrix((values, (tokens.rows, columns)), shape)
        if len(special := np.flatnonzero(self.omitted != 0)):
            given = sparse.csr_matrix((np.ones(len(columns), bool), (tokens.rows, columns)), shape)
            down, across = np.nonzero(~given[:, special].toarray() & is_sparse[:, None])
            across = special[across]
            matrix += sparse.csr_matrix((self.omitted[across], (down, across)), shape)
        if len(dense):
            down, across = dense.nonzero()
            cells = (dense[down, across], (np.flatnonzero(~is_sparse)[down], across))
            matrix += sparse.csr_matrix(cells, shape)
        matrix.eliminate_zeros()
        return matrix

    def columns(self, matrix: Any, columns: dict[str, int]) -> Any:
        """Select columns: as a matrix, unless some hold words."""
        if any(self.attributes[at].is_words for at in columns.values()):
            return self.frame(matrix, columns)
        positions = list(columns.values())
        return matrix[:, positions] if sparse.issparse(matrix) else matrix.take(positions, axis=1)

    def frame(self, matrix: Any, columns: dict[str, int]) -> pd.DataFrame:
        selected = matrix[:, list(columns.values())]
        selected = selected.tocsc() if sparse.issparse(selected) else selected
        strings = list(self.strings)
        frame = {}
        for index, (name, at) in enumerate(columns.items()):
            attribute, cells = self.attributes[at], selected[:, [index]]
            cells = (cells.toarray() if sparse.issparse(cells) else cells)[:, 0]
            if attribute.is_words:
                codes = np.nan_to_num(cells, nan=-1).astype(np.intp)
                cells = pd.Categorical.from_codes(codes, attribute.values or strings)
                cells = np.asarray(cells, dtype=object) if attribute.is_string else cells
            elif sparse.issparse(selected):
                cells = pd.arrays.SparseArray(cells, fill_value=0.0)
            frame[name] = cells
        return pd.DataFrame(frame, index=range(matrix.shape[0]))

    def _set_aside_quoted(self, lines: list[int], rows: list[str]) -> list[str]:
        """In `rows`, drop comments and put a numbered mark for each quoted value. Return those."""
        quoted: list[str] = []

        def set_aside(found: re.Match) -> str:
            if found[0][0] == "%":
                return ""
            quoted.append(unquote(found[0]))
            return f"{_MARK}{len(quoted) - 1}"

        for at, row in enumerate(rows):
            if _MARK in row:
                raise self.source.error("the row holds a zero byte, so it is damaged.", lines[at])
            if "'" in row or '"' in row or "%" in row:
                rows[at] = _QUOTED_OR_COMMENT.sub(set_aside, row).rstrip()
        return quoted

    def _dense_values(self, rows: Tokens, quoted: list[str]) -> np.ndarray:
        width = len(self.attributes)
        # Weka also takes white space between values.
        mark = "," if width == 1 or mask(pc.match_substring(rows.text, ",")).any() else None
        tokens = rows.with_text(pc.ascii_rtrim(rows.text, ",")).split(mark)
        counts = np.bincount(tokens.rows, minlength=len(rows.lines))[rows.rows]
        if len(wrong := np.flatnonzero(counts != width)):
            cause = f"the row has {counts[wrong[0]]:,} values, but there are {width:,} attributes."
            raise rows.error(wrong[0], cause)
        columns = np.tile(np.arange(width), len(counts))
        return self._values(tokens, columns, quoted).reshape(-1, width)

    def _values(self, tokens: Tokens, columns: np.ndarray, quoted: list[str]) -> np.ndarray:
        text = blank_out(tokens.text, pc.equal(tokens.text, "?"))
        if quoted:
            is_quoted = mask(pc.starts_with(text, _MARK))
            marks = tokens.with_text(pc.utf8_slice_codeunits(text, 1))[is_quoted]
            if len(wrong := np.flatnonzero(~mask(pc.utf8_is_digit(marks.text)))):
                raise marks.error(wrong[0], "text follows a closing quote.")
            words = pa.array(quoted, text.type).take(marks.indices(len(quoted)))
            text = pc.replace_with_mask(text, pa.array(is_quoted), words)
        numeric = self.is_numeric[columns]
        plain, tokens = tokens[~numeric], tokens.with_text(text)
        has_stray_quote = mask(pc.match_substring_regex(plain.text, "^['\"]|.\\x00"))
        if len(wrong := np.flatnonzero(has_stray_quote)):
            raise plain.error(wrong[0], "a quote in the row is not closed, or not at the start.")
        values = np.empty(len(columns))
        values[numeric] = tokens[numeric].numbers()
        values[~numeric] = self._words(tokens[~numeric], columns[~numeric])
        return values

    def _words(self, tokens: Tokens, columns: np.ndarray) -> np.ndarray:
        encoded = pc.dictionary_encode(tokens.text, null_encoding="encode")
        words = encoded.dictionary.to_pylist()
        codes, distinct = pd.factorize(self.kind[columns] * len(words) + encoded.indices.to_numpy())
        numbers = np.full(len(distinct), np.nan)
        for index, pair in enumerate(distinct.tolist()):
            meanings, word = self.meanings[pair // len(words)], words[pair % len(words)]
            if word is None:
                continue
            if len(word) > MAX_CELL:
                cause = f"{{}} is over the limit of {MAX_CELL:,} characters."
                raise tokens.error(int(np.argmax(codes == index)), cause)
            if meanings is None:
                numbers[index] = self.strings.setdefault(word, len(self.strings))
            elif word in meanings:
                numbers[index] = meanings[word]
            else:
                at = int(np.argmax(codes == index))
                name = shown(self.attributes[columns[at]].name)
                raise tokens.error(at, f"{{}} is not a value of {name}: {listed(meanings)}.")
        return numbers[codes]
