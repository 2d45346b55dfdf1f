"""Passage splitting, the passage cache, TF-IDF and text similarity."""

import numpy as np
import pytest
from planted import generate_planted_dataset

from peerscope_model.data import schema
from peerscope_model.errors import InvalidInputError
from peerscope_model.nn import text_encoder
from peerscope_model.nn.text_encoder import TextEncoder
from peerscope_model.text import tfidf
from peerscope_model.text.model_spec import TextModelSpec
from peerscope_model.text.passages import MAX_PASSAGES, split_passages
from peerscope_model.text.tfidf import TfidfVectorizer


class RecordingEncoder(TextEncoder):
    """Records the texts that it encodes, and is interrupted after `fail_after` of them."""

    def __init__(self, model="a-model", fail_after=None):
        super().__init__(TextModelSpec(model))
        self.encoded_texts, self.fail_after = [], fail_after

    def encode_texts(self, texts):
        if self.fail_after is not None and len(self.encoded_texts) >= self.fail_after:
            raise KeyboardInterrupt
        self.encoded_texts += texts
        return np.array([[len(text), sum(text.encode()) % 97, 1] for text in texts], dtype=np.float32)


def generate_companies(count):
    return [{"name": f"n{i}", "description": f"Makes product number {i}."} for i in range(count)]


def fit_descriptions(descriptions):
    table = schema.build_table([{"description": text} for text in descriptions], schema.COMPANIES)
    return TfidfVectorizer.fit_transform(table)


def test_rebuild_encodes_only_changed_text(tmp_path):
    first, second, other_model = RecordingEncoder(), RecordingEncoder(), RecordingEncoder("another")
    before = first.encode_companies(generate_companies(20), tmp_path)
    after = second.encode_companies([*generate_companies(20), {"description": "Something new."}], tmp_path)
    other_model.encode_companies(generate_companies(20), tmp_path)
    assert len(first.encoded_texts) == len(other_model.encoded_texts) == 20
    assert second.encoded_texts == ["Something new."]
    assert (after[:20] == before).all()


def test_interrupted_encoding_resumes_despite_truncated_shard(tmp_path, monkeypatch):
    monkeypatch.setattr(text_encoder, "SHARD_SIZE", 5)
    with pytest.raises(KeyboardInterrupt):
        RecordingEncoder(fail_after=15).encode_companies(generate_companies(20), tmp_path)
    shard_path = next(tmp_path.rglob("*.safetensors"))
    shard_path.write_bytes(shard_path.read_bytes()[:20])
    resumed = RecordingEncoder()
    vectors = resumed.encode_companies(generate_companies(20), tmp_path)
    assert len(resumed.encoded_texts) == 10
    assert vectors == pytest.approx(RecordingEncoder().encode_companies(generate_companies(20)), abs=1e-3)


def test_directory_without_model_is_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="can't be loaded"):
        TextEncoder(str(tmp_path)).encode_companies(generate_companies(1))


def test_default_model_matches_semantics_and_ignores_names(text_model):
    companies = [
        {"name": "Apex", "description": "Apex runs payroll for small employers."},
        {"name": "Brill", "description": "Brill pays the wages of staff at little firms."},
        {"name": "Apex", "description": "Apex drills for oil offshore."},
    ]
    payroll, wages, oil = TextEncoder(text_model).encode_companies(companies)
    assert payroll @ wages > payroll @ oil + 0.15


def test_long_description_is_split_into_passages():
    passages = split_passages({"description": " ".join(f"Sentence number {i} is here." for i in range(70))})
    assert 1 < len(passages) <= MAX_PASSAGES and passages[-1].endswith("69 is here.")


def test_missing_description_falls_back_to_labels_then_name():
    assert split_passages({"name": "Acme", "industry": "Anvils"}) == ["Anvils"]
    assert split_passages({"name": "Acme"}) == ["Acme"]


@pytest.mark.parametrize(
    "descriptions",
    [
        ("Solar batteries for farms", "A farm's SOLAR battery", "Dental insurance"),
        ("Bäckerei für Großhändler", "GROßHÄNDLER und Bäckerei", "Zahnärztliche Versicherung"),
        ("電気自動車の充電器", "自動車の充電", "歯科保険"),
    ],
)
def test_terms_match_across_case_plurals_and_scripts(descriptions):
    _, matrix = fit_descriptions(descriptions)
    cosines = (matrix @ matrix.T).toarray()
    assert cosines[0, 1] > 0.2 and cosines[0, 2] == 0


def test_bigrams_do_not_span_punctuation_stop_words_or_companies():
    descriptions = ["Solar batteries. Gas and glass buses, 1990s", "solar battery; gas of glass", "solar"] * 2
    vectorizer, _ = fit_descriptions(descriptions)
    frequencies = dict(vectorizer.table.select("term", "companies").rows())
    expected_words = {"solar": 6, "battery": 4, "gas": 4, "glass": 4, "buse": 2, "1990s": 2}
    assert frequencies == expected_words | {"solar battery": 4, "glass buse": 2}


def test_tfidf_rows_are_independent_of_chunking(market, monkeypatch):
    expected_vectorizer, expected_matrix = TfidfVectorizer.fit_transform(market.companies)
    monkeypatch.setattr(tfidf, "CHUNK_SIZE", 7)
    vectorizer, matrix = TfidfVectorizer.fit_transform(market.companies)
    assert vectorizer.table.equals(expected_vectorizer.table) and (matrix != expected_matrix).nnz == 0
    for row in np.random.default_rng(0).choice(market.companies.height, 20).tolist():
        assert (vectorizer.transform_companies(market.companies[row]) != matrix[[row]]).nnz == 0


def test_text_similarity_is_clipped_weighted_sum_of_cosines():
    _, features, _ = generate_planted_dataset(group_count=3, group_size=5)
    term_cosines = (features.terms @ features.terms.T).toarray()
    expected = (0.4 * features.vectors @ features.vectors.T + 0.6 * term_cosines).clip(0, 1)
    assert features.compute_similarities(features) == pytest.approx(expected, abs=1e-6)
