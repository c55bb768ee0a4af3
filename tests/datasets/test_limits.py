"""A small file cannot ask for much memory."""

import gzip
import json
import tracemalloc
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from skmlx.datasets import FileFormatError, load_file
from tests.datasets.comparing import cells


def peak_megabytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def refusal(path, message, labels="y"):
    def action():
        with pytest.raises(FileFormatError, match=message):
            load_file(path, labels)

    return action


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.gz", "a.parquet.gz"])
def test_a_file_that_expands_too_far_is_refused_before_it_is_held(write, name):
    row = b'{"x": "%s", "y": 2}\n' % (b"a" * 500) if "json" in name else b"a,1\n"
    start = b"" if "json" in name else gzip.compress(b"x,y\n")
    path = write(name, start + gzip.compress(row * (2**20 // len(row))) * 4000)
    # Holding the content up to the limit would take over 128 MiB. From Python 3.12, gzip reads so
    # far ahead that 15 MB are parsed before the expansion shows.
    assert peak_megabytes(refusal(path, "expands past the limit")) < 100


def test_a_small_file_may_compress_any_amount(write):
    path = write("a.csv.gz", gzip.compress(b"x,y\n" + (b"a" * 1000 + b",1\n") * 5000))
    assert len(load_file(path, "y").X) == 5000


def test_a_workbook_that_expands_too_far_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(2**28))
    refusal(tmp_path / "a.xlsx", "expands past the limit")()


def test_parquet_that_repeats_a_long_value_is_refused(tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * 10_000, ["a" * 2**20])
    table = pa.table({"x": texts, "y": [1] * len(texts)})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", store_schema=False)
    refusal(tmp_path / "a.parquet", "expands past the limit")()


@pytest.mark.parametrize(
    ("size", "message"), [(2**22 + 1, "'x' has a cell of over"), (2**24 + 1, "line is longer")]
)
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_huge_cell_is_refused_with_its_line(write, name, size, message):
    if name == "a.csv":
        content = f"x,y\n{'a' * size},1\nb,0\n"
    else:
        content = f'{{"x": "b", "y": 0}}\n{{"x": "{"a" * size}", "y": 1}}\n'
    refusal(write(name, content), f"line 2: .*{message}")()


def test_styled_cells_far_from_the_table_cost_nothing(tmp_path):
    book = Workbook()
    for row in ["x", "y"], ["a", 1], ["b", 0]:
        book.active.append(row)
    for row in [*range(1, 2000), 2**20]:
        book.active.cell(row, 2**14).font = Font(bold=True)
    book.save(tmp_path / "a.xlsx")
    assert cells(load_file(tmp_path / "a.xlsx", "y").X) == [["a"], ["b"]]
    assert peak_megabytes(lambda: load_file(tmp_path / "a.xlsx", "y")) < 10


def test_a_new_key_in_each_row_is_refused_unless_its_object_is_ignored(write):
    rows = (json.dumps({"x": at, "y": at % 2, "seen": {f"k{at}": 1}}) for at in range(5000))
    path = write("a.jsonl", "\n".join(rows))
    assert peak_megabytes(refusal(path, "different keys.*`ignore=`")) < 20
    assert load_file(path, "y", ignore="seen").X.shape == (5000, 1)


def test_rows_of_many_different_widths_are_read(write):
    rows = "".join(f"a,1{',' * at}\n" for at in range(600))
    assert load_file(write("a.csv", "x,y\n" + rows), "y").X.shape == (600, 1)


def test_blank_lines_do_not_multiply_with_the_columns(write):
    row = ",".join(f"c{at}" for at in range(1000))
    refusal(write("a.csv", f"{row},y\n" + "\n" * 10**6 + f"{row},1\n"), "run of blank lines")()
