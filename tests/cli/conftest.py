import numpy as np
import pandas as pd
import pytest

from skmlx.cli import main

WORDS = {"c++": "template", "sql": "select", "=cmd": "shell", "[red]x": "colour"}


@pytest.fixture(scope="session")
def posts():
    rng = np.random.default_rng(0)
    tags = [[tag for tag in WORDS if rng.random() < 0.4] for _ in range(120)]
    filler = rng.choice(["how to", "why does", "can I", "what is"], (120, 2))
    titles = [
        " ".join([a, *map(WORDS.get, row), b]) for row, (a, b) in zip(tags, filler, strict=True)
    ]
    return pd.DataFrame(
        {
            "id": [f"{index:04}" for index in range(120)],
            "author": [f"user{index // 4}" for index in range(120)],
            "title": titles,
            "tags": ["|".join(row) for row in tags],
        }
    )


@pytest.fixture(scope="session")
def file(posts, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "posts.csv"
    posts.to_csv(path, index=False)
    return path


@pytest.fixture
def run(capsys):
    """Run a command, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        found = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status else out

    return run


@pytest.fixture(autouse=True)
def no_progress_on_a_slow_machine(monkeypatch):
    monkeypatch.setattr("skmlx.cli._main._QUIET_SECONDS", 3600)
