"""Tests of whether strategies really differ."""

from itertools import combinations

import numpy as np
from scipy import stats


def corrected_paired_test(scores: np.ndarray, overlap: float) -> np.ndarray:
    """Two-sided p-values for every pair of columns of `scores`, which has a row per fold.

    Folds share training rows, so the plain paired t-test is too eager. Nadeau and Bengio (2003)
    widen the variance of the mean from s² / k to s² (1 / k + `overlap`), where `overlap` is the
    ratio of test rows to training rows.
    """
    return _paired_test(scores.mean(axis=0), scores, 1 / len(scores) + overlap)


def jackknife_paired_test(scores: np.ndarray, partial_scores: np.ndarray) -> np.ndarray:
    """Two-sided p-values for every pair of `scores` on one test set.

    Each row of `partial_scores` holds the scores with one block of test rows left out, which
    gives a standard error for any metric, also one that is not a mean over rows.
    """
    return _paired_test(scores, partial_scores, _jackknife_factor(len(partial_scores)))


def friedman_test(scores: np.ndarray) -> tuple[float, np.ndarray]:
    """Compare columns by their ranks within each row, a data set (Demšar 2006).

    Returns the p-value of "all rank alike", and the mean ranks (1 is best).
    """
    n_sets, k = scores.shape
    ranks = stats.rankdata(-scores, axis=1)
    means = ranks.mean(axis=0)
    # SciPy's friedmanchisquare needs three columns. This form allows for ties as it does.
    total = ((ranks - (k + 1) / 2) ** 2).sum()
    between = n_sets**2 * ((means - (k + 1) / 2) ** 2).sum()
    overall = float(stats.chi2.sf((k - 1) * between / total, k - 1)) if total else 1.0
    return overall, means


def wilcoxon_tests(scores: np.ndarray) -> np.ndarray:
    """Two-sided p-values of the signed-rank test for every pair of columns.

    Unlike a test of mean ranks, that of one pair does not depend on who else was entered.
    """
    p_values = np.ones((scores.shape[1], scores.shape[1]))
    for first, second in combinations(range(scores.shape[1]), 2):
        gaps = scores[:, first] - scores[:, second]
        if gaps.any():
            p_values[first, second] = p_values[second, first] = stats.wilcoxon(gaps).pvalue
    return p_values


def is_ahead(gaps: np.ndarray) -> bool:
    """Whether the signed-rank test of paired differences leans to the positive side."""
    gaps = gaps[gaps != 0]
    return bool(np.sign(gaps) @ stats.rankdata(np.abs(gaps)) > 0)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust a symmetric matrix of p-values for the number of pairs, by Holm's method."""
    first, second = np.triu_indices(len(p_values), 1)
    order = np.argsort(p_values[first, second])
    first, second = first[order], second[order]
    stepped = np.maximum.accumulate(p_values[first, second] * np.arange(len(order), 0, -1))
    adjusted = np.ones_like(p_values)
    adjusted[first, second] = adjusted[second, first] = np.minimum(stepped, 1)
    return adjusted


def _jackknife_factor(n_blocks: int) -> float:
    return (n_blocks - 1) ** 2 / n_blocks


def _paired_test(estimates: np.ndarray, samples: np.ndarray, factor: float) -> np.ndarray:
    gaps = np.abs(estimates[:, None] - estimates)
    if len(samples) < 2:
        return np.ones_like(gaps)
    variance = (samples[:, :, None] - samples[:, None, :]).var(axis=0, ddof=1) * factor
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = 2 * stats.t.sf(gaps / np.sqrt(variance), len(samples) - 1)
    # Equal or undefined scores are no evidence of a difference.
    return np.where(np.isnan(p_values) | (gaps < 1e-12), 1.0, p_values)
