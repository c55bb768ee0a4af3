import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd
import pytest

from skmlx import BinaryRelevance
from skmlx.benchmark import compare
from skmlx.datasets import make_multilabel
from tests.benchmark.models import Scripted

NAMES = ["<script>alert(1)</script>", "=1+1", "[red]$a^$", "\x1b[2J", "日本語"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def results(data, folder):
    entrants = dict.fromkeys(NAMES[:4], BinaryRelevance()) | {"broken": Scripted("raise")}
    named = {NAMES[0]: (data.X, pd.DataFrame(data.Y, columns=NAMES))}
    return compare(entrants, named, cv=3, out=folder)


def test_the_page_stands_alone_with_the_verdict_first_and_names_as_text(results, folder):
    page = Page((folder / "report.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    parts = ["No clear winner", "Scores", "Quality against time", "Critical difference"]
    parts += ["F1 against label frequency", "Label frequencies", "Co-occurrence", results.code()]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    assert NAMES[0] in page.text
    assert "no [bold]luck" in page.text
    images = [link.removeprefix("data:image/svg+xml;base64,") for link in page.links]
    texts = ["".join(ElementTree.fromstring(base64.b64decode(i)).itertext()) for i in images]
    assert all(name in texts[-1] for name in [*NAMES[:3], r"\x1b[2J", NAMES[4]])


def test_names_stay_text_in_notebook_terminal_and_spreadsheet(results, folder):
    view = Page(results._repr_html_())
    assert "script" not in view.tags
    assert NAMES[0] in view.text
    assert "\x1b" not in repr(results)
    assert "[red]$a^$" in repr(results)
    assert "'=1+1" in pd.read_csv(folder / "results.csv")["strategy"].tolist()


def test_a_run_in_which_everything_failed_has_a_report(data):
    text = Page(compare({"broken": Scripted("raise")}, data, cv=2).to_html()).text
    assert "No strategy finished" in text


def test_several_data_sets_get_a_verdict_each_and_one_overall(data):
    wide = make_multilabel(400, 300, 60, sparse=True, random_state=0)
    results = compare(["relevance"], {"narrow": data, "wide": wide}, cv=2, test={"narrow": data})
    text = Page(results.to_html()).text
    assert text.index("Wilcoxon") < text.index("All data sets") < text.index("60 labels")
    assert "jackknife" in results.verdict("narrow").method
    with pytest.raises(ValueError, match=r"one of \['narrow', 'wide'\]"):
        results.label_f1()
