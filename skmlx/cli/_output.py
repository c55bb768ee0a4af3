"""Print to the terminal and write rows to files. Users' text stays text in both."""

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from skmlx._runtime.atomic import atomic_write
from skmlx._runtime.display import printable, spreadsheet_text

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


def console(stderr: bool = False) -> Console:
    """A console that does not fold its output to 80 columns when that goes to a file."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, highlight=False, width=None if stream.isatty() else 160)


def say(text: Any, style: str = "", stderr: bool = False) -> None:
    console(stderr).print(Text(printable(text), style), soft_wrap=True)


def show_figures(figures: Mapping[str, Any]) -> None:
    table = Table.grid(Column(), Column(justify="right"), padding=(0, 2))
    for name, value in figures.items():
        table.add_row(_shown(name), _shown(value))
    console().print(table)


def show_frame(title: str, frame: pd.DataFrame, width: int = 60) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in frame.dtypes.items():
        side: Any = "right" if dtype.kind in "iuf" else "left"
        table.add_column(_shown(name), justify=side, overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*(_shown(cell, width) for cell in row))
    console().print(Text(), Text(title, "bold"), table, sep="\n")


def show_label_report(report: pd.DataFrame, top: int) -> None:
    columns = report.columns.intersection(["support", "predicted", "precision", "recall", "f1"])
    commonest = report.nlargest(top, "support")[columns]
    title = f"The {top} commonest of {len(report):,} labels" if len(report) > top else "Labels"
    show_frame(title, commonest.rename_axis("label").reset_index())


def check_output(path: Path | None, overwrite: bool, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that cannot be written or would lose a file."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: name a file in a folder that exists.")
    if path.is_file() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input of this command. Choose another name for the output.")
    if path.is_file() and not overwrite:
        raise ValueError(f"{path} exists. Choose another name, or replace it with --overwrite.")


def output_format(path: Path | None) -> str:
    ending = path.suffix.lower() if path else ""
    if ending and ending not in _FORMATS:
        raise ValueError(f"cannot write {path}: its name must end in .csv or .jsonl.")
    return _FORMATS.get(ending, "csv")


@contextmanager
def row_writer(
    path: Path | None, format: str, sep: str, overwrite: bool = False, fields: Sequence[str] = ()
) -> Iterator[Callable[[list[dict]], None]]:
    """Yield a function that appends rows to `path` or standard output; `sep` joins CSV's lists.

    With `fields`, a CSV gets its header even if it has no rows.
    """
    opened = atomic_write(path, exclusive=not overwrite) if path else nullcontext(sys.stdout.buffer)
    with opened as file:
        needs_header = format == "csv"

        def write(rows: list[dict]) -> None:
            nonlocal needs_header
            if format == "jsonl":
                lines = [json.dumps(row, ensure_ascii=False) for row in rows]
            else:
                lines = [_csv_line(row.values(), sep) for row in rows]
            if needs_header and (rows or fields):
                lines.insert(0, _csv_line(rows[0] if rows else fields, sep))
                needs_header = False
            # Files and pipes get UTF-8. A terminal gets what it can show.
            if file.isatty():
                text = "".join(f"{printable(line)}\n" for line in lines)
                file.write(text.encode(sys.stdout.encoding, "backslashreplace"))
            else:
                file.write("".join(f"{line}\n" for line in lines).encode())
            file.flush()

        yield write


def _csv_line(values: Iterable[Any], sep: str) -> str:
    line = io.StringIO()
    # The writer quotes only the line ends that it uses itself, so let it use both.
    csv.writer(line, lineterminator="\r\n").writerow(_cell(value, sep) for value in values)
    return line.getvalue().removesuffix("\r\n")


def with_id(name: str, value: Any, row: dict[str, Any]) -> dict[str, Any]:
    """Put the id first, under another name if the row has a field of its name."""
    return {f"{name}_id" if name in row else name: value} | row


def _cell(value: Any, sep: str) -> Any:
    if isinstance(value, list):
        names = list(map(str, value))
        # A list literal is the one form that a tag with the separator in it survives.
        clash = any(sep in name for name in names)
        value = json.dumps(names, ensure_ascii=False) if clash else sep.join(names)
    return spreadsheet_text(value) if isinstance(value, str) else value


def _shown(value: Any, width: int = 60) -> Text:
    if isinstance(value, float):
        digits = 5 if 0 < abs(value) < 0.01 else 3
        return Text("n/a" if pd.isna(value) else f"{value:,.{digits}f}")
    return Text(f"{value:,}" if isinstance(value, int) else printable(value, width))
