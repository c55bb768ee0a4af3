"""What each class held in 0.1.0, as the state that it holds now.

The constants are those of 0.1.0, and never change: they make an old model predict as it did.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np

State: TypeAlias = dict[str, Any]


@dataclass(eq=False)
class Part:
    """An object of a private class. It is built once its owner says what it must be."""

    name: str
    fields: State
    built: Any = None


# Features


def _feature_encoder(state: State) -> None:
    columns = state["columns_"]
    state["scaling_"] = state.pop("scaler_")
    state["bag_scaling_"] = state["bag_total_"] = None
    if "sparse" in columns:
        zeros = np.zeros(len(columns["sparse"]))
        fields = {"center": zeros, "scale": zeros + 1, "blank": zeros != 0, "unit_rows": True}
        state["bag_scaling_"] = Part("Scaling", fields)
    many_categories = sum(map(len, state["categories_"])) > 500
    state["sparse_output_"] = "text" in columns or "sparse" in columns or many_categories
    state["vector_widths_"] = []
    state["tabular_length_"] = 0.5
    dates = columns.get("date", [])
    state["date_formats_"] = [["ISO8601"] for _ in dates]
    state["cycles_"] = [[] for _ in dates]
    state["gap_words_"] = [""]
    state["category_width_"] = None
    state["reasons_"] = {}
    state["decimal_marks_"] = {}


def _standard_scaler(old: State) -> State:
    center, scale = old["mean_"], 1 / old["scale_"]
    blank = np.zeros(len(center), bool)
    return _scaling({"center": center, "scale": scale, "blank": blank, "unit_rows": False})


def _scaling(old: State) -> State:
    unbounded = np.full(len(old["center"]), np.inf)
    limits = {"low": -unbounded, "high": unbounded, "bulk_low": -unbounded, "bulk_high": unbounded}
    return old | limits | {"slope": np.ones(len(unbounded))}


def _text_encoder(old: State) -> State:
    unspaced = "\u3040-\u30ff\u3400-\u9fff"
    letters = rf"(?:[^\W{unspaced}]|[\u0300-\u036f\u0900-\u0963\u0980-\u0eff])+"
    pattern = rf"(?:(?<![\w.])\.)?{letters}(?:[.'\u2019]{letters})*(?:\+\+|#)?|[^\s,.]"
    return {
        "tokenizer": _tokenizer(pattern, casefold=False, markup=""),
        "token_width": 24,
        "gram_sizes": [3, 4],
        "bits": 15,
        "shares": [1.0, 0.5, 1.25],
        "has_pairs": bool(old["is_short_"]),
        "tokens": old["tokens_"],
        "alphabet": old["alphabet_"],
        "terms": list(old["terms_"]),
        "idf": old["weights_"],
    }


def _tokenizer(pattern: str, casefold: bool, markup: str) -> Part:
    fields = {"pattern": pattern, "casefold": casefold, "markup": markup}
    return Part("Tokenizer", fields | {"normal_form": "NFKC", "html_sign": ""})


# Learners


def _label_tree(state: State) -> None:
    state["floor_"] = 0.5 if len(state["trees_"]) == 1 else 0.01


def _neighbor_search(old: State) -> State:
    return old | {"tie_bits": 33}


def _network(old: State) -> State:
    renamed = {"FusedAdam": "fused_adam", "BagAdam": "row_adagrad_adam"}
    optimizer_state = {
        renamed.get(name, name): list(map(np.asarray, values))
        for name, values in old["optimizer_state"].items()
    }
    if arrays := optimizer_state.get("row_adagrad_adam"):
        # The last holds Adagrad's sums: then one for each weight, now their mean for each feature.
        arrays[-1] = arrays[-1].mean(axis=1)
    variables = list(map(np.asarray, old["variables"]))
    return old | {"variables": variables, "optimizer_state": optimizer_state}


def _architecture(old: State) -> State:
    return old | {"dtype_policy": "float32"}


def _text_network(state: State) -> None:
    elements = (
        r"a|b|blockquote|br|code|div|em|h\d|hr|i|img|li|ol|p|pre|span|strong|su[bp]|t[dhr]|ul"
    )
    markup = rf"(?i)</?(?:{elements})(?:\s[^<>=]*=[^<>]*|\s*/?)>"
    state["tokenizer_"] = _tokenizer(_network_token(), casefold=True, markup=markup)


@cache
def _network_token() -> str:
    unspaced = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff"
    unspaced += "\U00020000-\U000323af"
    emoji = "\u2600-\u27bf\U0001f300-\U0001faff"
    marks = "".join(c for c in map(chr, range(0xFE00)) if unicodedata.category(c)[0] == "M")
    letter, suffix = rf"[^\W{unspaced}]", r"(?:\+\+|#(?![^\W\d]))?"
    return rf"[{unspaced}{emoji}][{marks}]*|{letter}(?:{letter}|[{marks}])*{suffix}"


# Meta-estimators

_CONSTANT_MARGIN = 20.0


def _fitted(model: Any, space: Part, learnt: Any = None, prior: Any = None) -> Part:
    return Part("FittedModel", {"model": model, "space": space, "learnt": learnt, "prior": prior})


def _fitted_model(old: State) -> State:
    return old | {"constant_margin": _CONSTANT_MARGIN}


def _numbered(count: int, form: str, dtype: str = "int64") -> Part:
    return Part("LabelSpace", {"names": np.arange(count), "form": form, "dtype": dtype})


def _columns(old: State) -> State:
    if old["separate"] is None:
        return old
    off_and_on, members = _numbered(2, "classes"), []
    for model in old["separate"]:
        if isinstance(model, Part):  # a ConstantClassifier
            prior = np.array([float(model.fields["on"])])
            members.append(_fitted(old["base"], off_and_on, np.arange(0), prior))
        else:
            members.append(_fitted(model, off_and_on))
    return old | {"separate": members}


def _joint_model(state: State) -> None:
    state["negligible_"] = 1e-6
    state["constant_margin_"] = _CONSTANT_MARGIN


def _powerset(state: State) -> None:
    _joint_model(state)
    model, classes = state.pop("estimator_"), _numbered(state["label_sets_"].shape[0], "classes")
    state["fitted_"] = None if model is None else _fitted(model, classes)


def _output_codes(state: State) -> None:
    _joint_model(state)
    state["surest_"] = 1e-3
    state["log_odds_per_margin_"] = 3.0
    sets = state.pop("label_sets_")
    if "class_words_" in state:
        words = state.pop("class_words_")
        n_classes, n_bits = words.shape
        temper = min(1, np.log2(max(n_classes, 2)) * 2 / n_bits)
        state["code_"] = Part("ClassCode", {"words": words, "temper": float(temper)})
    else:
        del state["or_words_"]
        code = {"sets": sets, "counts": state.pop("set_counts_"), "groups": state.pop("groups_")}
        temper = (1 + code["groups"].nnz / sets.shape[1]) ** -0.5
        state["code_"] = Part("SetCode", code | {"temper": temper, "unseen_count": 0.5})


def _embedding(state: State) -> None:
    state["corner_"] = 1e-3


def _voting(state: State) -> None:
    space = state["label_space_"]
    state["members_"] = [_fitted(model, space) for model in state.pop("estimators_")]


def _stacking(state: State) -> None:
    _voting(state)
    state["final_"] = _fitted(state.pop("final_estimator_"), state["label_space_"])


def _subsets(state: State) -> None:
    if state["label_space_"].fields["form"] == "classes":
        spaces = [state["label_space_"]]
    else:
        spaces = [_numbered(len(subset), "matrix", "int32") for subset in state["subsets_"]]
    state["members_"] = list(map(_fitted, state.pop("estimators_"), spaces))


# Each of these changes, in place, the parameters and state of a fitted estimator.
ESTIMATORS: dict[str, Callable[[State], None]] = {
    "ClassifierChain": _joint_model,
    "FeatureEncoder": _feature_encoder,
    "LabelEmbeddingClassifier": _embedding,
    "LabelPartitionClassifier": _subsets,
    "LabelPowerset": _powerset,
    "LabelTreeClassifier": _label_tree,
    "NeuralTextClassifier": _text_network,
    "OutputCodeClassifier": _output_codes,
    "RAkEL": _subsets,
    "StackingClassifier": _stacking,
    "VotingClassifier": _voting,
}
# Each of these returns the fields of a part; `dict` keeps them as they are.
PARTS: dict[str, Callable[[State], State]] = {
    "Architecture": _architecture,
    "ClassCode": dict,
    "Columns": _columns,
    "ConstantClassifier": dict,
    "FittedModel": _fitted_model,
    "Isotonic": dict,
    "LabelSpace": dict,
    "NeighborSearch": _neighbor_search,
    "Network": _network,
    "Scaling": _scaling,
    "SetCode": dict,
    "Sigmoid": dict,
    "StandardScaler": _standard_scaler,
    "TextEncoder": _text_encoder,
    "Tokenizer": dict,
    "Tree": dict,
}
# The `kind` of those parts that are members of a union.
KINDS = {"ClassCode": "classes", "Isotonic": "isotonic", "SetCode": "sets", "Sigmoid": "sigmoid"}
