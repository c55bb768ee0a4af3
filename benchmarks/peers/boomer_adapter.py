"""BOOMER's boosted rules; runs in the environment of ``boomer.txt``."""

import time
from math import ceil

from mlrl.boosting import BoomerClassifier

# A rule is one leaf, so 100 rounds stand for BOOMER's default of 1,000 rules.
RULES_PER_ROUND = 10
# Which of the search for rules and the update of the gradients run on two threads.
SETTINGS = {
    "2 threads": (True, True),
    "2 threads to search": (True, False),
    "1 thread": (False, False),
}


def boost(X, Y, X_test, categories, rounds, cap):
    def fit(setting, n_rules, limit):
        search, update = (
            "true{num_preferred_threads=2}" if on else "false" for on in SETTINGS[setting]
        )
        model = BoomerClassifier(
            random_state=1,
            max_rules=n_rules,
            time_limit=ceil(limit),
            head_type="complete",
            feature_binning="equal-frequency{max_bins=64}",
            parallel_rule_refinement=search,
            parallel_statistic_update=update,
        )
        start = time.perf_counter()
        model.fit(X, Y, nominal_feature_indices=categories)
        return time.perf_counter() - start, model

    def trial(setting):
        seconds, model = fit(setting, RULES_PER_ROUND, cap / 30)
        return seconds / model.model_.get_num_rules()

    setting = min(SETTINGS, key=trial)
    seconds, model = fit(setting, RULES_PER_ROUND * rounds, cap)
    return {"seconds": seconds, "setting": setting, "proba": model.predict_proba(X_test)}
