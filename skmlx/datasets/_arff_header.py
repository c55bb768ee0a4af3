"""The header of an ARFF file, and which of its attributes are labels."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from skmlx._data.hierarchy import Parents
from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets._flags import TRUTH
from skmlx.datasets._request import Columns, Request
from skmlx.datasets._source import Source

QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
ROLE_COMMENT = "% role: "
_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_NOMINAL = re.compile(rf"\{{((?:{QUOTED}|[^}}])*+)\}}\s*(?:%.*)?")
_HIERARCHICAL = re.compile(r"hierarchical\s+(\w[^%]*+)(?:%.*)?", re.IGNORECASE)
_VALUE = re.compile(rf"({QUOTED}|[^,\s](?:[^,]*[^,\s])?)")
_SPACED_VALUE = re.compile(rf"{QUOTED}|\S+")
# Padded numbers, such as 01, are codes.
_NUMBER = re.compile(r"[-+]?(?!0\d)(\d++\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII)
_MEANINGS = (
    TRUTH
    | dict.fromkeys(["1", "+1", "1.0", "+", "present", "pos", "positive", "on", "relevant"], 1.0)
    | dict.fromkeys(
        ["0", "-1", "0.0", "-1.0", "-", "absent", "neg", "negative", "off", "irrelevant"], 0.0
    )
)
_NEGATION = re.compile(r"^(?:no[nt]?[-_ ]|non|un)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class Attribute:
    """A column. `values` lists a nominal's values, and `numbers` what they mean, if any number.

    `role` is "ignored", "classes" or "flags" if a comment above the attribute says so.
    `hierarchy` is what a hierarchical attribute declares; its cells are strings.
    """

    name: str
    line: int
    role: str | None
    is_string: bool = False
    values: tuple[str, ...] | None = None
    numbers: tuple[float, ...] | None = None
    hierarchy: tuple[str, ...] | None = None

    @property
    def is_words(self) -> bool:
        return self.is_string or (self.values is not None and self.numbers is None)


def unquote(text: str) -> str:
    if text[0] not in "'\"" or len(text) < 2:
        return text
    return re.sub(r"""\\([nrt'"\\%])""", lambda found: _ESCAPES.get(found[1], found[1]), text[1:-1])


def read_header(
    lines: Iterator[tuple[int, str]], source: Source
) -> tuple[str, list[Attribute], int]:
    """Consume the lines up to ``@data``; return the relation, the attributes and that line."""
    relation, role = "", None
    attributes: dict[str, Attribute] = {}
    nominal = cache(read_nominal)
    for number, line in lines:
        if line[0] == "%":
            role = line.removeprefix(ROLE_COMMENT) if line.startswith(ROLE_COMMENT) else role
            continue
        keyword = re.split(r"[\s%]", line, maxsplit=1)[0].lower()
        if keyword == "@data" and attributes:
            return relation, list(attributes.values()), number
        if keyword == "@relation":
            relation = line
            continue
        if not (found := _ATTRIBUTE.match(line)):
            raise source.error(f"expected @attribute NAME TYPE, not {shown(line)}.", number)
        name, kind = unquote(found[1]), found[2]
        if name in attributes:
            raise source.error(f"a second attribute is named {shown(name)}. Rename one.", number)
        if values := _NOMINAL.fullmatch(kind):
            attributes[name] = Attribute(name, number, role, False, *nominal(values[1]))
        elif known := re.match(r"(?:numeric|real|integer|(string|date))\b", kind, re.IGNORECASE):
            attributes[name] = Attribute(name, number, role, is_string=bool(known[1]))
        elif nodes := _HIERARCHICAL.fullmatch(kind):
            declared = tuple(_VALUE.findall(nodes[1]))
            attributes[name] = Attribute(name, number, role, is_string=True, hierarchy=declared)
        else:
            raise source.error(
                f"the attribute {shown(name)} has the type {shown(kind)}. The types that can be "
                "read are numeric, real, integer, string, date, hierarchical and {value, ...}.",
                number,
            )
        role = None
    raise source.error("it ends before its @data line, so it is cut short or is not ARFF.")


def read_nominal(text: str) -> tuple[tuple[str, ...], tuple[float, ...] | None]:
    # Weka also takes white space between values.
    pattern = _VALUE if "," in re.sub(QUOTED, "", text) else _SPACED_VALUE
    values = tuple(dict.fromkeys(map(unquote, pattern.findall(text))))
    words = [value.lower() for value in values]
    # A lone "f" is a word.
    truth = TRUTH if len(values) == 2 else {}
    if all(word in truth or _NUMBER.fullmatch(word) for word in words):
        numbers = tuple(truth[word] if word in truth else float(word) for word in words)
        if len(set(numbers)) == len(values):
            return values, numbers
    return values, None


def as_label(attribute: Attribute, n_labels: int, request: Request) -> Attribute:
    """Make a nominal's values 0 and 1 by what they mean, never by their order."""
    values, name, like = attribute.values or (), shown(attribute.name), request.like
    words = [value.lower() for value in values]
    positive = [word.lower() for word in request.setting("positive") or []]
    if attribute.role != "flags" and any(word in positive for word in words):
        return replace(attribute, numbers=tuple(float(word in positive) for word in words))
    is_class = n_labels == 1 and (like is None or like.label_form != "flags")
    if not values or attribute.numbers == (0, 1) or (is_class and like is not None):
        return attribute
    meanings = dict(_MEANINGS)
    for word in words:
        # "no-recurrence" beside "recurrence".
        if (bare := _NEGATION.sub("", word)) != word and bare in words:
            meanings |= {word: 0.0, bare: 1.0}
    numbers = tuple(meanings[word] for word in words if word in meanings)
    if len(set(numbers)) == len(values):
        return replace(attribute, numbers=numbers)
    if is_class or set(words) == {"-1", "0", "1"}:
        return attribute
    if len(values) <= 2:
        cause = f"Name the value that means on, as in {option('positive', [values[-1]])}."
    else:
        cause = "So this is multi-target data. Pass one target as labels and ignore the others."
    raise request.source.error(f"the label {name} takes {listed(values)}. {cause}", attribute.line)


def label_columns(request: Request, relation: str, attributes: list[Attribute]) -> Columns:
    """The labels that the caller names, else Clus's hierarchy, MULAN's XML or MEKA's ``-C``."""
    names = [each.name for each in attributes]
    source, labels = request.source, request.label_columns(names)
    if str(labels).lower().endswith(".xml"):
        return read_xml(Path(str(labels)), source, names)
    if labels is not None:
        return labels
    if hierarchies := [each.name for each in attributes if each.hierarchy]:
        return hierarchies[-1:]
    if xml := find_xml(source):
        return read_xml(xml, source, names)
    if found := re.search(r"[\s:]-C\s+(-?\d{1,9})", relation):
        count = int(found[1])
        if abs(count) >= len(attributes):
            raise source.error(
                f"its relation claims {abs(count):,} labels, but it has {len(names):,} attributes."
            )
        return names[count:] if count < 0 else names[:count]
    likely = [each.name for each in attributes if each.values and len(each.values) == 2]
    raise source.error(
        "nothing says which attributes are labels: there is no XML file beside it and no -C in "
        f"its relation. Pass {option('labels')}: an XML file, names, a glob, or a count (negative "
        f"for the last ones). Likely: {listed(likely[-12:] or [attributes[-1].name])}."
    )


def find_xml(source: Source) -> Path | None:
    """MULAN keeps the labels of ``name.arff`` and ``name-train.arff`` in ``name.xml``."""
    whole = source.inner.stem
    shared = re.sub(r"(?i)[-_.](train|test|val|dev)[a-z]*[-_]?\d*$", "", whole)
    beside = (source.path.with_name(f"{stem}.xml") for stem in (whole, shared))
    return next(filter(Path.is_file, beside), None)


def declared_parents(request: Request, labels: Collection[str]) -> Parents | None:
    """The hierarchy among the `labels`, if the XML file that names them nests them."""
    xml = find_xml(request.source) if request.labels is None and request.like is None else None
    if str(request.labels).lower().endswith(".xml"):
        xml = Path(str(request.labels))
    return None if xml is None else xml_parents(xml, labels)


def xml_parents(path: Path, known: Collection[str] = ()) -> Parents:
    parents: Parents = {}
    for element in _xml_labels(path):
        for child in element.iterfind("{*}label"):
            parents.setdefault(_xml_name(child, known), []).append(_xml_name(element, known))
    return parents


def _xml_labels(path: Path) -> list[ElementTree.Element]:
    try:
        return list(ElementTree.parse(path).iterfind(".//{*}label"))
    except (ElementTree.ParseError, LookupError) as error:
        raise Source(path).error(f"it is not valid XML ({error}).") from None


def _xml_name(element: ElementTree.Element, known: Collection[str]) -> str:
    name = element.get("name", "")
    # Some files keep ARFF's escapes in the XML.
    return name if name in known else unquote(f"'{name}'")


def read_xml(path: Path, source: Source, attributes: list[str]) -> list[str]:
    known = set(attributes)
    names = {_xml_name(element, known) for element in _xml_labels(path)}
    if not names:
        raise Source(path).error('it lists no <label name="..."> elements.')
    if lacking := names - known:
        raise source.error(
            f"{path.name} lists labels that are no attributes: {listed(sorted(lacking))}."
        )
    return [name for name in attributes if name in names]
