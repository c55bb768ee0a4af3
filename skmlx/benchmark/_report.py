"""The HTML report and the notebook view."""

import base64
import html
import io
import warnings
from collections.abc import Callable
from functools import partial
from importlib import resources
from typing import TYPE_CHECKING, Any

from skmlx import plot
from skmlx._runtime.display import printable
from skmlx.benchmark._records import BASELINE
from skmlx.benchmark._table import caption, score_table

if TYPE_CHECKING:
    from skmlx.benchmark._results import Results

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def report_page(results: "Results") -> str:
    verdict, names = results.verdict(), ", ".join(results.datasets)
    ranked = [name for name in verdict.standing.index if name != BASELINE]
    parts = [
        f'<header class="{"won" if verdict.winner else "open"}">',
        _tag("small", f"Strategies compared on {names}"),
        _tag("h1", verdict.headline),
        _tag("p", verdict.detail),
        _tag("small", verdict.method),
        "</header>",
    ]
    if len(results.datasets) > 1 and ranked:
        parts += [_tag("h2", "All data sets"), _differences(results, None)]
    for name in results.datasets:
        parts += _dataset_section(results, name)
    if ranked:
        parts += [_tag("h2", f"Build {ranked[0]}"), f"<pre>{html.escape(results.code())}</pre>"]
        parts += [
            _tag("p", "Call model.fit(X, Y) on all rows, then skmlx.predict_labels(model, X).")
        ]
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    method = [
        "Everything learnt, from vocabulary and scaling to C and thresholds, was learnt from "
        "training rows alone, and every strategy had the same folds.",
        "The baseline ignores the features and gives every row the commonest labels.",
        "Times are for one fold and leave out compilation and the shared feature preparation. "
        "Size is that of the pickled model.",
        *results.notes(),
        f"Seed {results.settings.random_state}. {versions}.",
    ]
    parts += [_tag("h2", "Method"), "<ul>", *(_tag("li", note) for note in method), "</ul>"]
    style = resources.files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    head = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        _tag("title", f"skmlx: {names}"),
        f"<style>\n{style}</style></head><body>",
    ]
    return "\n".join([*head, *parts, "</body></html>\n"])


def notebook_view(results: "Results") -> str:
    verdict = results.verdict()
    parts = [f"<p>{_tag('b', verdict.headline)} {_tag('span', verdict.detail)}</p>"]
    for name, data in results.datasets.items():
        parts += [_tag("p", f"{name}: {caption(data)}"), _scores(results, name)]
    parts.append(_tag("small", " ".join([verdict.method, *results.notes()])))
    # These classes keep Jupyter from reading dollar signs in names as formulas.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</div>"


def _dataset_section(results: "Results", name: str) -> list[str]:
    data, several = results.datasets[name], len(results.datasets) > 1
    parts = [_tag("h2", name if several else "Scores"), _tag("p", caption(data) + ".")]
    parts += [_tag("p", results.verdict(name))] * several
    parts += [f'<div class="scroll">{_scores(results, name)}</div>', '<div class="figures">']

    def add(function: Callable[..., Any], title: str, text: str) -> None:
        parts.append(_figure(partial(function, results, dataset=name), title, text))

    if len(results.verdict(name).standing) > 1:
        add(
            plot.quality_against_time,
            "Quality against time",
            "Nothing faster beats those on the line.",
        )
        parts.append(_differences(results, name))
        add(plot.scores, "Scores by fold", "Each dot is a fold, and the mark is their mean.")
        add(plot.label_f1, "F1 against label frequency", "Rare labels are usually the hard ones.")
    add(plot.label_frequencies, "Label frequencies", "How many rows have each label.")
    add(plot.cooccurrence, "Co-occurrence", "Which of the commonest labels go together.")
    return [*parts, "</div>"]


def _differences(results: "Results", dataset: str | None) -> str:
    draw = partial(plot.critical_difference, results, dataset=dataset)
    return _figure(draw, "Critical difference", "No two on one bar differ significantly.")


def _scores(results: "Results", dataset: str) -> str:
    titles, rows = score_table(results, dataset)
    lines = ["<tr>" + "".join(_tag("th", title) for title in ["strategy", *titles]) + "</tr>"]
    for row in rows:
        cells = [
            f"<td>{_tag('b' if best else 'span', text)} {_tag('small', spread)}</td>"
            for text, spread, best in row.entries
        ]
        if row.error:
            cells = [f'<td class="error" colspan="{len(titles)}">{_tag("span", row.error)}</td>']
        lines.append(f"<tr>{_tag('th', row.strategy)}{''.join(cells)}</tr>")
    return "<table>\n" + "\n".join(lines) + "\n</table>"


def _figure(draw: Callable[..., Any], title: str, text: str) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    image = io.BytesIO()
    # The browser draws the text, so it has scripts that Matplotlib's own font lacks.
    with rc_context({"svg.fonttype": "none", "font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(5.4, 3.7), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
    return (
        f"<figure><figcaption>{_tag('b', title)} {_tag('small', text)}</figcaption>"
        f'<img alt="{title}" src="{source}"></figure>'
    )


def _tag(name: str, text: Any) -> str:
    return f"<{name}>{html.escape(printable(text))}</{name}>"
