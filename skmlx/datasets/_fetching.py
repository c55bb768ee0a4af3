"""Download public data sets."""

import html
import re
import tarfile
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from skmlx._runtime.checks import check_option
from skmlx.datasets._dataset import Dataset
from skmlx.datasets._loading import load_file
from skmlx.preprocessing import encode_labels

_MULAN = (
    "https://raw.githubusercontent.com/tsoumakas/mulan/"
    "43f6389095ad71984264db4387a8074b22bc7d4a/data/multi-label/"
)
_REUTERS = "https://kdd.ics.uci.edu/databases/reuters21578/"
_CHECKSUMS = Path(__file__).with_name("_checksums.txt")
_NAMES = [
    *["bibtex", "birds", "delicious", "emotions", "enron", "flags", "genbase", "medical"],
    *["reuters21578", "scene", "tmc2007_500", "yeast"],
]


def fetch_dataset(
    name: str,
    subset: str = "all",
    *,
    data_home: str | PathLike | None = None,
    mirror: str | None = None,
) -> Dataset:
    """Download a public data set, check its SHA-256 sums, and keep it for later calls.

    A data set that is in the cache loads without the network.

    Parameters
    ----------
    name : str
        A MULAN set: "bibtex", "birds", "delicious", "emotions", "enron", "flags", "genbase",
        "medical", "scene", "tmc2007_500" or "yeast". Or "reuters21578" (for research only):
        title and body as raw text, with the 90 topics that both sides of the ModApte split have.
    subset : {"all", "train", "test"}, default="all"
        A part of the published split. "all" is the training rows and then the test rows.
    data_home : str or path, default=None
        The cache. By default, the folder ``skmlx`` in the user's cache folder.
    mirror : str, default=None
        Address of a copy, in place of the original. It serves the same paths, such as
        ``emotions/emotions-train.arff`` and ``reuters21578.tar.gz``.

    Returns
    -------
    Dataset
        It unpacks as ``X, Y``.
    """
    # pooch and requests are slow to import.
    import pooch

    check_option("name", name, _NAMES)
    check_option("subset", subset, ["all", "train", "test"])
    address = (mirror or (_REUTERS if name == "reuters21578" else _MULAN)).rstrip("/") + "/"
    cache = pooch.create(data_home or pooch.os_cache("skmlx"), address)
    cache.load_registry(_CHECKSUMS)

    def fetch(file: str) -> str:
        try:
            return cache.fetch(file)
        except (OSError, ValueError) as error:
            raise OSError(
                f"Could not download {address}{file}: {error} Try again, pass mirror=, or put "
                f"the file at {cache.abspath / file}."
            ) from None

    if name == "reuters21578":
        return _read_reuters(fetch("reuters21578.tar.gz"), subset)
    stem = "tmc2007/tmc2007-500" if name == "tmc2007_500" else f"{name}/{name}"
    labels = fetch(f"{stem}.xml")
    subsets = ["train", "test"] if subset == "all" else [subset]
    files = [fetch(f"{stem}-{part}.arff") for part in subsets]
    return replace(load_file(files, labels), name=name)


def _read_reuters(path: str, subset: str) -> Dataset:
    stories = []
    with tarfile.open(path) as archive:
        for member in sorted(archive, key=lambda member: member.name):
            if member.name.endswith(".sgm") and (file := archive.extractfile(member)):
                stories += file.read().decode("latin-1").split("</REUTERS>")

    def field(story: str, tag: str) -> str:
        found = re.search(f"<{tag}>(.*?)</{tag}>", story, re.DOTALL)
        return found[1] if found else ""

    sides = [re.search(r'TOPICS="YES" LEWISSPLIT="(TRAIN|TEST)"', story) for story in stories]
    stories = [story for story, side in zip(stories, sides, strict=True) if side]
    is_test = np.array([side[1] == "TEST" for side in sides if side])
    Y = encode_labels([re.findall("<D>(.*?)</D>", field(story, "TOPICS")) for story in stories])
    Y = Y.loc[:, Y[is_test].any() & Y[~is_test].any()]
    tagged = Y.any(axis=1).to_numpy()
    train, test = np.flatnonzero(tagged & ~is_test), np.flatnonzero(tagged & is_test)
    rows = {"all": np.append(train, test), "train": train, "test": test}[subset]
    texts = [f"{field(stories[row], 'TITLE')} {field(stories[row], 'BODY')}" for row in rows]
    X = pd.DataFrame({"text": [html.unescape(text).strip() for text in texts]})
    return Dataset(X, Y.to_numpy()[rows], ["text"], Y.columns.tolist(), "reuters21578")
