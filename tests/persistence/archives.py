"""Save and load a model, and look into or damage its file."""

import io
import json
import pickle
import zipfile

import numpy as np

import skmlx
from tests.persistence.samples import outputs


def assert_survives(model, X, path, trusted=None):
    """Saving must leave the model as it is, and the loaded one must give the same outputs."""
    before = pickle.dumps(model)
    skmlx.save(model, path)
    assert len(pickle.dumps(model)) == len(before)
    loaded = skmlx.load(path, trusted=trusted)
    assert outputs(loaded, X) == outputs(model, X)
    return loaded


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, ending, change):
    """Pass the members whose names have this ending through `change`."""
    contents = members(path)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, change(content) if name.endswith(ending) else content)


def rewrite_arrays(path, ending, change):
    def changed(content):
        result = io.BytesIO()
        np.save(result, change(np.load(io.BytesIO(content))))
        return result.getvalue()

    rewrite(path, ending, changed)


def rewrite_model_node(path, change):
    """Let `change` alter the node of the outermost estimator in place."""

    def changed(content):
        document = json.loads(content)
        change(document["nodes"][document["model"]["node"]])
        return json.dumps(document)

    rewrite(path, "model.json", changed)
