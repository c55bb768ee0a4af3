"""The examples of the README and the manual run, and the API reference is complete."""

import re
from pathlib import Path

import matplotlib
import pytest

import skmlx
from tests.estimators import HAS_TENSORFLOW

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    code = "\n".join(examples(page))
    if "Neural" in code and not HAS_TENSORFLOW:
        pytest.skip("needs the neural extra")
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page.name, "exec"), {"__name__": "example"})


def test_every_public_name_is_in_the_reference():
    assert set(skmlx.__all__) <= set((ROOT / "docs" / "api.rst").read_text().split())
