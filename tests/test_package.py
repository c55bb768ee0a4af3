"""The package as a whole."""

import pickle
import subprocess
import sys

import numpy as np
from numpy.testing import assert_array_equal

import skmlx
from tests.estimators import HAS_TENSORFLOW, default, learnable


def run_python(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).strip()


def test_importing_loads_nothing_heavy():
    heavy = "{'keras', 'matplotlib', 'numba', 'sklearn', 'tensorflow'}"
    assert run_python(f"import sys, skmlx; print({heavy} & set(sys.modules))") == "set()"


def test_listing_and_making_estimators_needs_no_tensorflow():
    code = "import sys, skmlx; [cls() for _, cls in skmlx.all_estimators()]"
    assert run_python(f"{code}; print('tensorflow' in sys.modules)") == "False"


def test_pickled_models_predict_the_same_in_a_new_process(tmp_path):
    models = [default(c) for n, c in skmlx.all_estimators() if HAS_TENSORFLOW or "Neural" not in n]
    cases = [(model.fit(*learnable(model)), learnable(model)[0]) for model in models]
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    run_python(
        "import pickle, sys, numpy; cases = pickle.load(open(sys.argv[1], 'rb'));"
        "numpy.save(sys.argv[2], [model.predict_proba(X) for model, X in cases])",
        tmp_path / "cases",
        tmp_path / "proba.npy",
    )
    assert_array_equal(np.load(tmp_path / "proba.npy"), [m.predict_proba(X) for m, X in cases])
