"""What all figures share."""

from collections.abc import Iterable
from typing import Any

from matplotlib import pyplot, ticker
from matplotlib.axes import Axes

from skmlx._runtime.display import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three more.
COLOURS = "#0072B2 #E69F00 #009E73 #CC79A7 #D55E00 #56B4E9 #332288 #999933 #882255".split()  # noqa: SIM905
GREY = "#8a8f98"
# Matplotlib would read a name with two dollar signs as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None) -> Axes:
    """Return `ax`, or those of a new figure, without the top and right frame."""
    if ax is None:
        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def name_ticks(axis: Any, names: Iterable[Any], **style: Any) -> None:
    texts = [printable(name, 28) for name in names]
    axis.set_ticks(range(len(texts)), texts, **LITERAL, **style)


def legend(ax: Axes, handles: list[Any], names: Iterable[Any], **style: Any) -> None:
    # The texts are set afterwards, as Matplotlib hides names that start with an underscore.
    box = ax.legend(handles, ["name"] * len(handles), frameon=False, fontsize="small", **style)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=printable(name, 40), **LITERAL)


def heat_map(ax: Axes, values: Any, rows: Any, columns: Any, meaning: str) -> None:
    image = ax.imshow(values, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, label=meaning)
    name_ticks(ax.yaxis, rows, fontsize="small")
    name_ticks(ax.xaxis, columns, fontsize="small", rotation=60, ha="right", rotation_mode="anchor")


def log_scale(ax: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, with plain numbers that do not crowd."""
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    low, high = sorted(axis.get_view_interval())
    if high < 5 * low:
        axis.set_major_locator(ticker.MaxNLocator(5))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(ticker.NullLocator())
    ax.grid(alpha=0.3)
