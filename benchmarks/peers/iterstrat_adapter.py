"""iterative-stratification; runs in the environment of ``iterstrat.txt``."""

from iterstrat.ml_stratifiers import MultilabelStratifiedKFold

from benchmarks._measure import best_time


def folds(Y, seeds):
    """Return the time and the five test parts for each seed."""

    def timed(seed):
        splitter = MultilabelStratifiedKFold(5, shuffle=True, random_state=seed)
        return best_time(lambda: [test for _, test in splitter.split(Y, Y)], seconds=0.3)

    return [timed(seed) for seed in seeds]
