"""Model files that run no code when they are loaded."""

from skmlx.persistence._archive import ModelFileError, load, read_metadata, save
from skmlx.persistence._forest import StoredForest

__all__ = ["ModelFileError", "StoredForest", "load", "read_metadata", "save"]
