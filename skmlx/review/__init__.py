"""Find the labels to correct, and the rows to label next."""

from skmlx.review._duplicates import conflicting_rows, duplicate_labels
from skmlx.review._errors import label_errors
from skmlx.review._selection import next_to_label

__all__ = ["conflicting_rows", "duplicate_labels", "label_errors", "next_to_label"]
