"""Read, write, make and describe multilabel data sets.

These are the detailed rules of `load_file` and `save_file`.

Tables:

- The header may stand below a title or ``#`` comments. Without one, the columns are named ``0``,
  ``1`` and so on. In SurveyMonkey's exports, the second header row names the options of a question.
  In a table of one column, blank rows and repeated headers are data. Spaces around cells are
  dropped, and a database's null marker is a blank. ``#REF!`` or ``#N/A`` among a workbook's tags is
  an error.
- Yes/no columns hold 0/1, true/false, yes/no, ``x`` or ``checked``. One with more blanks than noes
  and more yeses than noes needs ``blank``. For the 0 and -1 of Access, pass ``positive="-1"``.
  ``minus_one`` and ``cut`` also apply inside vectors and dicts.
- Rows whose labels are all blank need ``untagged`` if there are 20 or more, and they are over 60%
  of the file or an unbroken tenth of it. A training table in which no row has a label is refused.
- Several tag columns may have the same name, as in Jira's exports. Cells beyond the last column are
  further tags between tabs, and between commas with ``sep=","``.
- Rows with the same ``id`` must agree on their features, and ids are compared as text. If each row
  has one class, and a value of another column recurs but never with the same class, ``id`` is
  required.
- With ``like``, ``2.500`` is 2500 if the training file had decimal commas, unless the new file's
  own numbers show otherwise.

Other formats:

- ARFF labels keep the order of the attributes. Nominal features whose values are plain numbers or
  yes/no become numbers, other nominals become categories, and dates stay strings. In a
  ``hierarchical`` attribute, ``@`` joins a row's nodes. Paths such as ``01/03`` form a tree, and
  ``parent/child`` pairs that start from ``root`` form a graph.
- In LIBSVM, the labels ``1``, ``+1`` and ``1.0`` are the same, and a file with one label a row,
  among them ``-1``, holds classes. ``#`` starts a comment, ``qid:`` goes to ``Dataset.ignored``,
  and a line of one space is an empty row. Features beyond the training file's last are left out.
- In fastText, a label that is glued to a quote or to another label is refused.

Writing:

- ARFF writes integers beyond 2**53 as strings, which ``like`` reads as numbers again.
- CSV and TSV keep no types and no spaces around text. Text that a spreadsheet would run as a
  formula gets a leading apostrophe, which reading removes.
- LIBSVM turns classes into labels. Some programs need its first comment line removed.
"""

from skmlx.datasets._dataset import Dataset, Layout
from skmlx.datasets._description import Description, describe
from skmlx.datasets._descriptions_file import load_descriptions
from skmlx.datasets._fetching import fetch_dataset
from skmlx.datasets._loading import iter_file, load_file
from skmlx.datasets._saving import save_file
from skmlx.datasets._source import FileFormatError
from skmlx.datasets._synthetic import make_multilabel

__all__ = [
    "Dataset",
    "Description",
    "FileFormatError",
    "Layout",
    "describe",
    "fetch_dataset",
    "iter_file",
    "load_descriptions",
    "load_file",
    "make_multilabel",
    "save_file",
]
