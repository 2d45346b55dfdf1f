"""A text model's prefix, revision, token limit and download."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import constants, snapshot_download

from peerscope_model.errors import InvalidInputError
from peerscope_model.nn.text_encoder import CONFIGURATION_FILES, TextModel
from peerscope_model.text.model_spec import find_known_prefix, resolve_text_model
from peerscope_model.text.passages import ENGLISH_TEXT_MODEL, bisect_passage


@pytest.fixture(scope="module")
def spec():
    return resolve_text_model(ENGLISH_TEXT_MODEL)


@pytest.fixture(scope="module")
def model(spec):
    return TextModel(spec, "cpu")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("intfloat/e5-small-v2", "query: "),
        ("intfloat/multilingual-e5-large", "query: "),
        ("/models/E5-base-v2", "query: "),
        ("intfloat/multilingual-e5-large-instruct", None),
        (ENGLISH_TEXT_MODEL, None),
    ],
)
def test_known_models_have_their_prefix(name, expected):
    assert find_known_prefix(name) == expected


def test_configured_prefix_overrides_the_known_one(tmp_path):
    (directory := tmp_path / "e5-small-v2").mkdir()
    assert resolve_text_model(str(directory)).prefix == "query: "
    assert resolve_text_model(str(directory), "passage: ").prefix == "passage: "


def test_prefix_is_prepended_to_every_text(spec, model):
    vector = TextModel(replace(spec, prefix="query: "), "cpu").encode_texts(["Anvils"])[0]
    prefixed, plain = model.encode_texts(["query: Anvils", "Anvils"]) @ vector
    assert prefixed > 0.99 > plain


def test_cache_key_depends_on_revision_and_prefix(spec):
    pinned = resolve_text_model(f"{ENGLISH_TEXT_MODEL}@{'0' * 40}")
    assert (len(spec.revision), pinned.name, pinned.revision) == (40, spec.name, "0" * 40)
    assert len({spec.cache_key, pinned.cache_key, replace(spec, prefix="query: ").cache_key}) == 3
    assert resolve_text_model("all-MiniLM-L6-v2") == spec


def test_missing_model_directory_is_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="can't be loaded"):
        resolve_text_model(str(tmp_path / "missing"))


def test_text_past_the_token_limit_is_encoded(model):
    start = "大学の本。" * 60  # 300 tokens, where the model reads 256
    first, second = model.encode_texts([start + "Oil drilling rigs.", start + "Dental insurance."])
    assert first @ second < 0.999


@pytest.mark.parametrize(
    "expected",
    [("航空輸送。", "貨物、倉庫業"), ("航空輸送、", "貨物倉庫業"), ("air ", "cargo"), ("航空", "輸送")],
)
def test_passage_is_bisected_at_the_strongest_boundary(expected):
    assert bisect_passage("".join(expected)) == expected


def test_interrupted_download_resumes(spec, model, tmp_path, monkeypatch):
    snapshot = Path(snapshot_download(spec.name, revision=spec.revision, allow_patterns=CONFIGURATION_FILES))
    partial_snapshot = tmp_path.joinpath(*snapshot.parts[-3:])
    partial_snapshot.mkdir(parents=True)
    for name in ("modules.json", "config.json", "model.safetensors"):
        shutil.copy(snapshot / name, partial_snapshot)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert TextModel(spec, "cpu").encode_texts(["Anvils"]) == pytest.approx(model.encode_texts(["Anvils"]))
    assert (partial_snapshot / "1_Pooling/config.json").exists()
