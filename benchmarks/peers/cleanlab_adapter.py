"""cleanlab over scikit-learn; runs in the environment of ``cleanlab.txt``."""

import time
import warnings

import numpy as np
from cleanlab.multilabel_classification import filter as issues
from cleanlab.multilabel_classification import rank
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier


def label_quality(X, Y, C):
    """Return the CPU time of cleanlab's multilabel tutorial, and its scores of cells and rows.

    The solver is LIBLINEAR's dual one, which suits sparse rows of unit length.
    """
    warnings.simplefilter("ignore")
    labels, proba = [np.flatnonzero(row).tolist() for row in Y], np.empty(Y.shape)
    model = OneVsRestClassifier(LogisticRegression(C=C, solver="liblinear", dual=True))
    start = time.process_time()
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        proba[test] = model.fit(X[train], Y[train]).predict_proba(X[test])
    issues.find_label_issues(labels, proba, return_indices_ranked_by="self_confidence", n_jobs=1)
    seconds = time.process_time() - start
    return {
        "seconds": seconds,
        "cells": rank.get_label_quality_scores_per_class(labels, proba),
        "rows": rank.get_label_quality_scores(labels, proba),
    }
