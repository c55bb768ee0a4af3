import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from skmlx.benchmark import Results, strategies
from skmlx.benchmark._strategies import BASES
from skmlx.cli import _benchmark, main
from tests.benchmark.models import Scripted

QUICK = ("--labels", "tags", "--ignore", "id", "--strategies", "relevance,chain")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "skmlx", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "benchmark" in done.stdout
    assert not re.search(r"\b(numpy|pandas|sklearn|rich|matplotlib)\b", done.stderr)


def test_help_lists_every_strategy_and_base(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    with pytest.raises(SystemExit):
        main(["benchmark", "--help"])
    assert {*strategies("all"), *BASES} <= set(re.findall(r"[\w-]+", capsys.readouterr().out))


def test_with_no_file_it_runs_on_generated_data(run):
    out = run("benchmark", "--strategies", "relevance,powerset,output-code", "--cv", 2)
    assert re.search(r"powerset +0\.\d{3} ±0\.\d{3}", out)
    assert "generated: 2,000 rows" in out


def test_a_spreadsheet_gives_a_report_and_the_same_command_resumes(run, file, tmp_path):
    command = ("benchmark", file, *QUICK, "--groups", "author", "--cv", 3, "--out", tmp_path)
    assert "1 feature, 4 labels; 3 stratified folds, by group" in run(*command)
    assert Results.load(tmp_path).to_frame()["f1_micro"].iloc[0] > 0.9
    assert (tmp_path / "report.html").exists()
    assert "Reused 9 of 9" in run(*command)
    assert "--overwrite" in run(*command, "--metric", "f1_macro", status=1)


def test_test_files_are_matched_by_name(run, file, posts, tmp_path):
    posts.iloc[:40, ::-1].to_csv(tmp_path / "test.csv", index=False)
    out = run("benchmark", file, *QUICK, "--test", tmp_path / "test.csv")
    assert "tested on 40 of them" in out
    assert re.search(r"relevance +(1\.000|0\.9)", out)


def test_several_files_are_judged_together(run, file, posts, tmp_path):
    posts[:60].to_csv(tmp_path / "posts.csv", index=False)
    assert "Friedman test over 2" in run("benchmark", file, tmp_path / "posts.csv", *QUICK)


def test_a_scheduler_address_sends_the_work_to_that_cluster(run, file):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1}
    options |= {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(processes=False, **options) as cluster:
        spread = run("benchmark", file, *QUICK, "--cv", 2, "--scheduler", cluster.scheduler_address)
        assert any("run_apart" in name for name in cluster.scheduler.task_prefixes)
    scores = re.compile(r"\S+ ±\S+").findall
    assert scores(spread) == scores(run("benchmark", file, *QUICK, "--cv", 2))


def test_the_exit_status_says_when_no_strategy_finished(run, file):
    options = ("--strategies", "relevance", "--base", "svm", "--metric", "log_loss")
    run("benchmark", file, "--labels", "tags", *options, status=1)


@pytest.mark.parametrize("kind", ["data", "link", "earlier results"])
def test_the_results_never_replace_an_input(run, posts, file, tmp_path, kind):
    source, labels = tmp_path / "d/results.csv", "tags"
    source.parent.mkdir()
    if kind == "earlier results":
        run("benchmark", file, *QUICK, "--cv", 2, "--out", source.parent)
        labels = "strategy"
    else:
        posts.to_csv(source, index=False)
    before, given = source.read_bytes(), source
    if kind == "link":
        given = tmp_path / "link.csv"
        given.symlink_to(source)
    options = ("--labels", labels, "--out", source.parent, "--overwrite")
    assert "is an input" in run("benchmark", given, *options, status=1)
    assert source.read_bytes() == before


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])
def test_time_trains_on_earlier_rows_and_tests_on_later_ones(run, tmp_path, spelling):
    """The label's meaning turns round half way, which only a split by time shows in full."""
    x, days = np.random.default_rng(0).normal(size=200), pd.date_range("2020-01-01", periods=200)
    on = (x > 0) == (np.arange(200) < 100)
    table = pd.DataFrame(
        {"day": days.strftime(spelling), "x": x, "tags": np.where(on, "a|c", "b|d")}
    )
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    options = ("--labels", "tags", "--strategies", "relevance", "--no-tune-thresholds", "--cv", 1)
    out = run("benchmark", tmp_path / "t.csv", *options, "--time", "day", "--out", tmp_path)
    assert "1 feature, 4 labels; 1 later period" in out
    assert Results.load(tmp_path).table()["relevance"].item() < 0.15


def test_ambiguous_dates_are_asked_about(run, posts, tmp_path):
    days = [f"{1 + row % 12:02}/{1 + row // 12:02}/2020" for row in range(len(posts))]
    posts.assign(day=days).to_csv(tmp_path / "t.csv", index=False)
    for time in (), ("--time", "day"):
        command = ("benchmark", tmp_path / "t.csv", *QUICK, "--cv", 2, *time)
        assert "--no-day-first" in run(*command, status=1)
        assert "relevance" in run(*command, "--day-first")


def test_an_id_is_set_aside_unless_it_is_kept(run, file):
    command = ("benchmark", file, "--labels", "tags", "--strategies", "relevance", "--cv", 2)
    assert "set aside for every entrant: 'id'" in run(*command)
    assert "entrant: 'id'" not in run(*command, "--keep", "id")


def test_ctrl_c_prints_the_table_so_far(file, monkeypatch, capsys, tmp_path):
    entrants = strategies("relevance") | {"slow": Scripted("interrupt", tmp_path / "log", at=3)}
    monkeypatch.setattr(_benchmark, "strategies", lambda *args, **kwargs: entrants)
    assert main(["benchmark", str(file), "--labels", "tags"]) == 130
    out = " ".join(capsys.readouterr().out.split())
    assert "interrupted after 2" in out
    assert re.search(r"relevance \d\.\d{3}", out)


def test_ctrl_c_is_no_traceback(run, monkeypatch, tmp_path):
    def interrupted(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(_benchmark, "compare", interrupted)
    assert "The same command resumes" in run("benchmark", "--out", tmp_path, status=130)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["FILE"], "Likely: .*'tags'"),
        (["nowhere.csv"], "nowhere.csv: No such file"),
        (["FILE", "--labels", "tag"], "no column matches"),
        (["FILE", *QUICK, "--groups", "team"], "'team'"),
        (["FILE", *QUICK, "--metric", "f1"], "no metric named 'f1'"),
        (["FILE", *QUICK, "--base", "svn"], "'svm'"),
        (["FILE", *QUICK, "--test", "FILE", "--cv", "3"], "with --test there are none"),
        (["FILE", *QUICK, "--time", "author"], "numbers or of dates"),
        (["FILE", *QUICK, "--keep", "team"], "'team'"),
        (["FILE", "FILE", *QUICK], "twice"),
        (["--test", "FILE"], "one --test for each FILE"),
        (["FILE", *QUICK, "--out", "FILE"], "posts.csv"),
    ],
)
def test_mistakes_get_a_message(run, file, arguments, message):
    error = run("benchmark", *(file if word == "FILE" else word for word in arguments), status=1)
    assert re.match(f"skmlx: error: .*{message}", error)


def test_describe_gives_the_figures_and_shows_names_as_text(run, file, posts):
    out = run("describe", file, "--labels", "tags")
    n_tags = sum(len(tags.split("|")) for tags in posts["tags"] if tags)
    assert re.search(rf"cardinality.* {n_tags / 120:.3f}", out)
    assert re.search(rf"distinct label sets +{posts['tags'].nunique()}", out)
    assert "[red]x" in out.partition("Strongest dependencies")[2]
