"""Model files that run no code when they are loaded."""

from skmlx.persistence._archive import ModelFileError, load, read_metadata, save

__all__ = ["ModelFileError", "load", "read_metadata", "save"]
