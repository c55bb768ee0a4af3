"""Estimators that misbehave or keep a log, importable by worker processes."""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.linear_model import RidgeClassifier


def log(path, text=""):
    with open(path, "a") as file:
        file.write(f"{os.getpid()} {text}\n")


def logged(path):
    return Path(path).read_text().splitlines() if Path(path).exists() else []


class Scripted(ClassifierMixin, BaseEstimator):
    """A ridge model that logs each fit, and does `act` from fit number `at` on."""

    def __init__(self, act=None, path=None, at=1):
        self.act, self.path, self.at = act, path, at

    def fit(self, X, y):
        if self.path:
            log(self.path)
        if self.path is None or len(logged(self.path)) >= self.at:
            self._misbehave(X)
        self.model_ = RidgeClassifier().fit(X, y)
        if np.ndim(y) == 1:
            self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def _misbehave(self, X):
        if self.act == "raise":
            raise RuntimeError("no [bold]luck")
        if self.act == "crash":
            os._exit(3)
        if self.act == "crash once" and not Path(f"{self.path}.crashed").exists():
            Path(f"{self.path}.crashed").touch()
            os._exit(3)
        if self.act == "hang":
            time.sleep(600)
        if self.act == "wait":
            while not Path(f"{self.path}.go").exists():
                time.sleep(0.05)
        if self.act == "interrupt" and len(logged(self.path)) == self.at:
            raise KeyboardInterrupt
        if self.act == "scribble":
            X[:] = 0


class Recorder(TransformerMixin, BaseEstimator):
    """Logs the first feature of the rows that it is fitted on."""

    def __init__(self, path=None):
        self.path = path

    def fit(self, X, y=None):
        log(self.path, ",".join(str(int(value)) for value in X[:, 0]))
        return self

    def transform(self, X):
        return np.asarray(X)[:, 1:]
