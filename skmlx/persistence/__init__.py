"""Model files that run no code when they are loaded.

A file of format 2 is a zip archive with these members:

- ``skmlx.json`` has ``format``, ``metadata``, and the ``versions`` of Python and the libraries.
- ``model.json`` has ``nodes``, a list, and ``model``, the value that was saved.
- ``arrays/*.npy`` and ``arrays/*.npz`` are NumPy arrays and SciPy sparse matrices.
- ``schema.json`` and the members that it names are a skops archive of the list of foreign objects,
  if there are any.

A value is a JSON scalar (or ``NaN`` or ``Infinity``), a list of values, or ``{"node": n}``, which
refers to ``nodes[n]``. An object that several others hold is one node. Its keys give a node's kind:

- ``type``, ``version``, ``params`` and ``state``: an estimator, splitter or scorer, by its public
  name. ``requests`` and ``output`` hold what ``set_fit_request`` and ``set_output`` were told.
- ``part`` and ``kind``: the fields of a dataclass in an estimator's state.
- ``code``: a public class or function of skmlx, by name.
- ``array`` or ``sparse``: the name of a member.
- ``objects`` and ``shape``: an array of dtype ``object``.
- ``scalar`` and ``dtype``: a NumPy scalar.
- ``path``: a ``pathlib.Path``, with forward slashes.
- ``keys`` and ``values``: a dict.
- ``list``, ``tuple``, ``set``, ``series`` or ``partial``: the items of such an object. A Series has
  values, index and name.
- ``foreign``: a position in the skops archive's list.

Inside a foreign object, a NUL character followed by ``skmlx node 7`` stands for node 7, so a skmlx
model in a search is stored by its public name too. ``Pipeline``, ``FrozenEstimator``, ``Ridge``,
``Nystroem``, ``SelectKBest`` and ``Binarizer``, which skmlx builds with, are stored by their public
parameters and attributes only.
"""

from skmlx.persistence._archive import ModelFileError, load, read_metadata, save
from skmlx.persistence._forest import StoredForest

__all__ = ["ModelFileError", "StoredForest", "load", "read_metadata", "save"]
