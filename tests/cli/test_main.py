import os
import subprocess
import sys
import time

import pandas as pd

from skmlx._runtime.progress import step
from skmlx.cli import main

# Without training, which would compile the solver.
SCRIPT = """
import sys
from skmlx.cli import _describe, main
from skmlx.preprocessing import find_words
_describe.run = lambda args: print(find_words(["a b a"]).present.nnz)
sys.exit(main())
"""


def test_only_the_first_run_says_that_it_compiles(tmp_path):
    command = [sys.executable, "-c", SCRIPT, "describe", "rows.csv"]
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "2\n"
    assert first.stderr.count("compiling") == 1
    assert second.stderr == ""


def test_a_long_command_shows_its_steps_where_there_is_no_terminal(monkeypatch, capsys):
    printed = []

    def long_command(args):
        with step("Working"):
            while not any(printed) and len(printed) < 3000:
                time.sleep(0.01)
                printed.append(capsys.readouterr().err)

    monkeypatch.setattr("skmlx.cli._main._QUIET_SECONDS", 0)
    monkeypatch.setattr("skmlx.cli._describe.run", long_command)
    assert main(["describe", "rows.csv"]) == 0
    assert "] Working" in printed[-1]


def test_rows_that_are_not_annotated_do_not_count_as_having_no_label(run, tmp_path):
    cells = [(1, 0)] * 6 + [(0, 1)] * 6 + [(0, 0)] * 3 + [(0, None)] * 2 + [(None, None)] * 4
    rows = pd.DataFrame(cells, columns=["a", "b"], dtype="Int64")
    rows.assign(x=[(at * 7 % 11) / 3 for at in range(len(rows))]).to_csv(
        tmp_path / "rows.csv", index=False
    )
    options = "--labels", "a,b", "--blank", "unknown", "--effort", "fast"
    out = run("train", tmp_path / "rows.csv", *options, "--out", tmp_path / "model.skmlx")
    assert "Rows with no label: 3. Rows that are not annotated: 4." in out
