"""Where a model's files and settings come from, and what is refused."""

import os
import subprocess
import sys
from types import SimpleNamespace

import huggingface_hub
import pytest
from numpy.testing import assert_allclose

from skmlx.preprocessing import TextEmbedder
from skmlx.pretrained._loading import _load
from tests.pretrained.tiny import TABLE, graph, rows, unit, write_json, write_model, write_settings


def vector(model, text="red green", **parameters):
    return TextEmbedder(model, **parameters).fit_transform([text])[0]


def assert_points_along(found, expected):
    assert_allclose(found, unit(expected), atol=1e-6)


@pytest.mark.parametrize(
    ("flag", "shares"),
    [
        ("cls_token", [1, 0, 0, 0]),
        ("mean_tokens", [1, 1, 1, 1]),
        ("mean_sqrt_len_tokens", [1, 1, 1, 1]),
        ("weightedmean_tokens", [1, 2, 3, 4]),
        ("lasttoken", [0, 0, 0, 1]),
    ],
)
def test_the_pooling_is_the_models_own(flag, shares, folder):
    write_settings(folder, f"pooling_mode_{flag}", ["Normalize"])
    assert_points_along(vector(folder), shares @ rows("[CLS] red green [SEP]"))


def test_a_model_that_does_not_state_its_pooling_needs_the_option(tmp_path):
    write_model(tmp_path)
    with pytest.raises(ValueError, match=r"do not say how .* pooling="):
        vector(tmp_path)
    assert_points_along(vector(tmp_path, pooling="max"), rows("[CLS] red green [SEP]").max(axis=0))


def test_a_graph_that_pools_needs_no_settings(tmp_path):
    write_model(tmp_path, graph(output="sentence_embedding"))
    assert_points_along(vector(tmp_path), rows("[CLS] red green [SEP]").min(axis=0))


def test_the_default_prompt_is_used_unless_another_prefix_is_given(folder):
    prompts = {"prompts": {"ask": "query "}, "default_prompt_name": "ask"}
    write_json(folder / "config_sentence_transformers.json", prompts)
    assert_points_along(vector(folder, "red"), rows("[CLS] query red [SEP]").sum(axis=0))
    assert_points_along(vector(folder, "red", prefix=""), rows("[CLS] red [SEP]").sum(axis=0))


def test_case_is_folded_only_if_the_model_says_so(folder):
    assert_points_along(vector(folder, "Red"), rows("[CLS] Red [SEP]").sum(axis=0))
    write_settings(folder, do_lower_case=True)
    assert_points_along(vector(folder, "Red"), rows("[CLS] red [SEP]").sum(axis=0))


def test_a_long_text_is_the_mean_of_its_windows_each_with_the_prefix(folder):
    first = unit(rows("[CLS] query red green [SEP]").sum(axis=0))
    second = unit(rows("[CLS] query blue [SEP]").sum(axis=0))
    assert_points_along(vector(folder, "red green blue", prefix="query "), 5 * first + 4 * second)


def test_what_lies_past_the_last_window_is_ignored(folder):
    found = vector(folder, "red " * 6 + "blue " * 10**6, max_windows=2)
    assert_points_along(found, rows("[CLS] red red red [SEP]").sum(axis=0))


def test_the_8_bit_file_is_taken_unless_it_is_declined(folder):
    (folder / "model_quantized.onnx").write_bytes(graph(-TABLE).SerializeToString())
    expected = rows("[CLS] red green [SEP]").sum(axis=0)
    assert_points_along(vector(folder), -expected)
    assert_points_along(vector(folder, quantized=False), expected)


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda at: (at / "model.onnx").unlink(), FileNotFoundError, "has no ONNX file"),
        (lambda at: (at / "tokenizer.json").unlink(), FileNotFoundError, "has no tokenizer.json"),
        (lambda at: (at / "model.onnx").write_text("version https"), ValueError, "cannot load"),
        (lambda at: (at / "modules.json").write_text("[{"), ValueError, "not valid JSON"),
        (lambda at: (at / "modules.json").write_text("[{}]"), ValueError, "settings in .* are not"),
        (lambda at: (at / "tokenizer.json").write_text("{}"), ValueError, "tokenizer.json cannot"),
        (lambda at: write_settings(at, more_modules=["LSTM"]), ValueError, "LSTM .* cannot run"),
        (lambda at: write_settings(at, more_modules=["Dense"]), ValueError, "safetensors"),
        (lambda at: write_model(at, graph(output="logits")), ValueError, r"gives \['logits'\]"),
        (lambda at: write_model(at, graph(inputs=["pixels"])), ValueError, r"takes \['pixels'\]"),
    ],
)
def test_a_folder_that_cannot_be_run_is_refused_with_the_cause(spoil, error, message, folder):
    spoil(folder)
    with pytest.raises(error, match=message):
        vector(folder)


def test_a_window_must_fit_the_model_and_leave_room_for_text(folder):
    with pytest.raises(ValueError, match=r"max_length is 10, but .* at most 9"):
        vector(folder, max_length=10)
    with pytest.raises(ValueError, match="no room for text"):
        vector(folder, prefix="query query query ")


@pytest.mark.parametrize("library", ["onnxruntime", "tokenizers", "huggingface_hub"])
def test_a_missing_library_names_the_extra(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=rf"need {library} .* 'skmlx\[pretrained\]'"):
        vector("owner/model")


def test_without_a_network_the_error_says_so(tmp_path):
    code = "from skmlx.preprocessing import TextEmbedder; TextEmbedder().fit()"
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert b"ConnectionError: The model 'Xenova/all-MiniLM-L6-v2' is not on this" in run.stderr


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub whose models are the folders under `root`; `fetched` is also its cache."""
    hub = SimpleNamespace(root=tmp_path / "hub", fetched=[], answers=True)

    def model_info(name, timeout):
        if not hub.answers:
            raise OSError("no route")
        folder = hub.root / name
        if not folder.is_dir():
            error = OSError("not found")
            error.response = SimpleNamespace(status_code=404)
            raise error
        files = [path.relative_to(folder).as_posix() for path in folder.rglob("*.*")]
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in files])

    def download(name, file):
        hub.fetched.append(f"{name}/{file}")
        return cached(name, file)

    def cached(name, file):
        return str(hub.root / name / file) if f"{name}/{file}" in hub.fetched else None

    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    _load.cache_clear()
    return hub


def test_an_onnx_copy_takes_the_settings_of_its_source_but_not_its_weights(hub):
    write_settings(hub.root / "maker/colours", "pooling_mode_cls_token")
    (hub.root / "maker/colours/model.safetensors").touch()
    write_model(hub.root / "copier/colours-ONNX", _name_or_path="maker/colours")
    assert_points_along(vector("copier/colours-ONNX"), rows("[CLS]")[0])
    assert "maker/colours/model.safetensors" not in hub.fetched
    hub.answers = False
    _load.cache_clear()
    assert_points_along(vector("copier/colours-ONNX"), rows("[CLS]")[0])


@pytest.mark.parametrize("name", ["tuner/shades", "copier/gone"])
def test_the_pooling_is_not_taken_from_a_mere_ancestor_or_a_lost_source(name, hub):
    write_settings(hub.root / "maker/colours")
    source = "maker/colours" if name == "tuner/shades" else "maker/gone"
    write_model(hub.root / name, _name_or_path=source)
    with pytest.raises(ValueError, match="pooling="):
        vector(name)


def test_nothing_is_downloaded_for_a_folder_or_for_a_model_without_onnx_files(hub, tmp_path):
    write_settings(hub.root / "maker/colours")
    with pytest.raises(FileNotFoundError, match="has no ONNX file"):
        vector("maker/colours")
    with pytest.raises(ValueError, match="pooling="):
        vector(write_model(tmp_path / "colours", _name_or_path="maker/colours"))
    with pytest.raises(FileNotFoundError, match="There is no folder"):
        vector(tmp_path / "absent")
    assert not hub.fetched
