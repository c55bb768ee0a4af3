"""Features, labels and the training rows, in every form that users bring."""
