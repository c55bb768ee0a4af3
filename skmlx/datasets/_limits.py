"""How much a file may ask for. Past a limit it is refused before the memory is spent."""

MAX_LINE = 2**24
MAX_CELL = 2**22
MAX_COLUMNS = 100_000

# Tables compress 3 to 30 times. Small ones may compress any amount.
MAX_EXPANSION = 100
_FREE_BYTES = 2**27

# JSON and workbooks store only filled cells, but a table holds the empty ones too.
_MAX_CELLS_PER_VALUE = 100
_FREE_CELLS = 2**22

LONG_LINE = (
    f"the line is longer than the limit of {MAX_LINE:,} characters. "
    "Check that the file is text with one row to a line, or shorten the row."
)
EXPANDS = (
    f"it expands past the limit of {_FREE_BYTES // 2**20} MiB plus {MAX_EXPANSION} times its "
    "compressed size. If you trust it, unpack it or save it as plain CSV, and read that."
)


def expands_too_far(n_bytes: int, n_compressed: int) -> bool:
    return n_bytes > _FREE_BYTES + MAX_EXPANSION * n_compressed


def is_too_sparse(n_rows: int, n_columns: int, n_values: int) -> bool:
    n_cells = n_rows * n_columns
    return n_columns > MAX_COLUMNS or n_cells > max(_FREE_CELLS, _MAX_CELLS_PER_VALUE * n_values)
