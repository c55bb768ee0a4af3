"""Any number of question titles, made from those of Stack Overflow."""

import csv

import numpy as np

from benchmarks._data import label_names, prepared

_SWAPPED, _COINED = 0.2, 0.06


def write_titles(path, n_rows):
    """Write a CSV file of titles and tags, whose vocabulary grows as that of real text does.

    A row is a real title with its tags. A fifth of its words are swapped for words of other titles,
    and some get an ending from a Zipf distribution, as new names, versions and typing errors do.
    """
    titles, Y, _, _ = prepared("stackoverflow", raw=True)
    names = np.array(label_names("stackoverflow"))
    tags = [",".join(names[np.flatnonzero(row)]) for row in Y]
    split = [title.split() for title in titles]
    words = np.array([word for title in split for word in title], dtype=object)
    sizes = np.array(list(map(len, split)))
    starts, rng = np.cumsum(sizes) - sizes, np.random.default_rng(0)
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["title", "tags"])
        for done in range(0, n_rows, 100_000):
            rows = rng.integers(len(titles), size=min(100_000, n_rows - done))
            ends = np.cumsum(sizes[rows])
            at = np.arange(ends[-1]) + np.repeat(starts[rows] + sizes[rows] - ends, sizes[rows])
            is_swapped, is_coined = rng.random((2, len(at))) < [[_SWAPPED], [_COINED]]
            at[is_swapped] = rng.integers(len(words), size=np.count_nonzero(is_swapped))
            new = words[at]
            endings = rng.zipf(1.5, np.count_nonzero(is_coined)) + 10
            new[is_coined] += np.array([np.base_repr(n, 36).lower() for n in endings], dtype=object)
            new = new.tolist()
            writer.writerows(
                (" ".join(new[end - sizes[row] : end]), tags[row])
                for row, end in zip(rows, ends, strict=True)
            )
