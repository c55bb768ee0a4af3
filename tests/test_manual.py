"""The examples of the README and the manual run and print what the pages say.

A page's `python` and `pycon` blocks run in order, in one namespace and in an empty folder. The
`pycon` blocks are doctests. A block that cannot run here, such as one that needs a cluster, is
marked `py`.
"""

import doctest
import re
from importlib.util import find_spec
from pathlib import Path

import matplotlib
import pytest

import skmlx

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(?P<language>python|pycon)\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)
USES_PRETRAINED_MODEL = r"TextEmbedder\(|pretrained="
OPTIONAL_MODULES = {
    "tensorflow": r"Neural\w*Classifier|import keras",
    "onnxruntime": USES_PRETRAINED_MODEL,
    "mlflow": r"import mlflow",
    "flask": r"from flask import",
}


def blocks(page):
    return list(BLOCK.finditer(page.read_text("utf-8")))


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def skip_unless_runnable(code, request):
    for module, use in OPTIONAL_MODULES.items():
        if re.search(use, code) and not find_spec(module):
            pytest.skip(f"needs {module}")
    if re.search(USES_PRETRAINED_MODEL, code):
        request.getfixturevalue("pretrained_model")
    if "imblearn" in code:
        request.getfixturevalue("imblearn")


def run_block(block, page, namespace):
    lines_before = block.string.count("\n", 0, block.start("code"))
    if block["language"] == "python":
        # The padding makes a traceback give the line of the page.
        exec(compile("\n" * lines_before + block["code"], page, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(
        block["code"], namespace, page.name, str(page), lines_before
    )
    test.globs = namespace  # in place of the parser's copy, so that later blocks see its names
    report = []
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    if runner.run(test, out=report.append, clear_globs=False).failed:
        pytest.fail("".join(report), pytrace=False)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name_of)
def test_the_examples_of_a_page_give_the_output_shown(page, tmp_path, monkeypatch, request):
    skip_unless_runnable("\n".join(block["code"] for block in blocks(page)), request)
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    namespace = {"__name__": "example"}
    for block in blocks(page):
        run_block(block, page, namespace)


def test_an_example_with_the_wrong_output_fails(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n\n```pycon\n>>> x + 1\n3\n```\n", "utf-8")
    namespace = {}
    setup, example = blocks(page)
    run_block(setup, page, namespace)
    with pytest.raises(pytest.fail.Exception, match=r"(?s)line 6.*Got:\s+2"):
        run_block(example, page, namespace)


def test_every_public_name_is_in_the_reference():
    assert set(skmlx.__all__) <= set((ROOT / "docs" / "api.rst").read_text("utf-8").split())
