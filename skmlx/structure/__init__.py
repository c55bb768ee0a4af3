"""Labels with structure: hierarchies and exclusions."""

from skmlx.structure._ancestors import add_ancestors
from skmlx.structure._checking import checked_constraints
from skmlx.structure._classifier import ConstrainedClassifier
from skmlx.structure._discovery import find_rules
from skmlx.structure._discriminants import DiscriminantMap
from skmlx.structure._listing import rule_table

__all__ = ["ConstrainedClassifier", "DiscriminantMap", "add_ancestors"]
