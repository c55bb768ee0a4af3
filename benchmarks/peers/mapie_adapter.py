"""MAPIE's conformal risk control of the recall, on scores that are given."""

from mapie.risk_control import MultiLabelClassificationController


def recall_sets(splits, levels):
    """For each (scores, Y, test scores), the test sets, of shape (n_rows, n_labels, n_levels)."""
    found = []
    for scores, Y, test_scores in splits:
        controller = MultiLabelClassificationController(
            lambda given: given, risk="recall", method="crc", target_level=levels
        )
        found.append(controller.calibrate(scores, Y).predict(test_scores))
    return found
