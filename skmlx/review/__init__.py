"""Find the labels to correct, and the rows to label next."""
