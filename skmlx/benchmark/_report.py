"""Fill in the templates of the HTML report and the notebook view."""

import base64
import io
import warnings
from functools import partial
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader

from skmlx._runtime.display import printable
from skmlx.benchmark._records import BASELINE
from skmlx.benchmark._table import caption, overview, score_table

if TYPE_CHECKING:
    from skmlx.benchmark._results import Results

_TEMPLATES = Environment(
    loader=PackageLoader("skmlx.benchmark"),
    autoescape=True,
    trim_blocks=True,
    finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
)
_TEMPLATES.globals.update(
    baseline=BASELINE, caption=caption, overview=overview, score_table=score_table
)


def render(template: str, results: "Results") -> str:
    return _TEMPLATES.get_template(template).render(results=results, draw=partial(_draw, results))


def _draw(results: "Results", function: str, dataset: str | None) -> str:
    """Return a figure of `skmlx.plot` as SVG, in base 64. Only this needs Matplotlib loaded."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from skmlx import plot

    image = io.BytesIO()
    # The browser draws the text, so it has scripts that Matplotlib's own font lacks.
    with rc_context({"svg.fonttype": "none", "font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(5.4, 3.7), layout="constrained")
        getattr(plot, function)(results, dataset=dataset, ax=figure.subplots())
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return base64.b64encode(image.getvalue()).decode()
