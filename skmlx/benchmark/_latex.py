"""The table of data sets and strategies, as LaTeX."""

from skmlx.benchmark._table import Entry, Row

# Brackets and stars would be read as options of the line break before them.
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def latex_table(metric: str, titles: list[str], rows: list[Row]) -> str:
    head = Row("data set", list(map(Entry, titles)), None)
    lines = [
        f"% Written by skmlx: mean {metric}. It needs \\usepackage{{booktabs}}.",
        rf"\begin{{tabular}}{{l{'r' * len(titles)}}}",
        r"\toprule",
        _line(head),
        r"\midrule",
        *map(_line, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _line(row: Row) -> str:
    cells = [row.name.translate(_ESCAPES)]
    for entry in row.entries:
        text = entry.text.translate(_ESCAPES)
        cells.append(rf"\textbf{{{text}}}" if entry.best else text)
    return " & ".join(cells) + r" \\"
