"""Text in other languages than English. The sample's companies are fictional and model-labelled."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from peerscope_model.data import schema
from peerscope_model.nn.text_encoder import TextEncoder
from peerscope_model.text.languages import detect_language
from peerscope_model.text.model_spec import resolve_text_model
from peerscope_model.text.passages import ENGLISH_TEXT_MODEL, MULTILINGUAL_TEXT_MODEL, split_passages
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.text.tfidf import TfidfVectorizer

SAMPLE = pl.read_csv(Path(__file__).parents[2] / "samples/languages.tsv", separator="\t")


def fit_descriptions(descriptions):
    table = schema.build_table([{"description": text} for text in descriptions], schema.COMPANIES)
    vectorizer, matrix = TfidfVectorizer.fit_transform(table)
    return dict(vectorizer.table.select("term", "weight").rows()), matrix


def test_sample_languages_are_detected():
    assert list(map(detect_language, SAMPLE["description"])) == SAMPLE["language"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, "en"),
        ("AI primary care doctor", "en"),
        ("Financial OS for modern fleets", "en"),
        ("Café de la Paix is a bistro in Los Angeles", "en"),
        ("Sells the 東京 brand of kitchen knives to restaurants", "en"),
        ("Société qui fabrique des vélos électriques", "fr"),
        ("Компания производит и продает станки для заводов", "ru"),
        ("항공 운송 서비스를 제공합니다", "ko"),
        ("ｸﾗｳﾄﾞ会計 SaaS", "ja"),
    ],
)
def test_short_and_mixed_text_is_detected(text, expected):
    assert detect_language(text) == expected


def test_stop_words_apply_only_to_their_language():
    terms, _ = fit_descriptions(["Die Firma ist ein Hersteller von Pumpen", "Die casting of car parts"] * 2)
    assert {"pumpen", "die casting", "car"} <= terms.keys()
    assert not {"ist", "ein", "von", "die firma"} & terms.keys()


def test_japanese_particles_are_not_terms():
    _, matrix = fit_descriptions(["旅客の輸送を行っています", "医薬の研究をしています"])
    assert (matrix @ matrix.T)[0, 1] == 0


def test_boilerplate_of_a_minority_language_has_a_low_weight():
    english = [f"Maker of product{index}" for index in range(500)]
    terms, _ = fit_descriptions([*english, *SAMPLE.filter(language="de")["description"]])
    assert terms["unternehmen"] < 0.2 * terms["spedition"]


@pytest.mark.parametrize("separator", ["、", "。", "，", "・", "」「", "！", "／", "＋", "\n", "—"])
def test_unspaced_terms_do_not_cross_punctuation(separator):
    terms, _ = fit_descriptions([f"航空{separator}貨物"] * 2)
    assert {term for term in terms if " " in term} == {"航 空", "貨 物"}


@pytest.mark.parametrize(
    ("variant", "normal"),
    [
        ("ＳａａＳ ３Ｄ", "SaaS 3D"),
        ("ｹﾞｰﾑ開発", "ゲーム開発"),
        ("Ba\u0308ckerei", "Bäckerei"),
        ("Soft\u00adware™ ﬁrm", "Software firm"),
    ],
)
def test_equivalent_forms_have_the_same_terms_and_passages(variant, normal):
    _, matrix = fit_descriptions([variant, normal, "Other"])
    assert (matrix @ matrix.T)[0, 1] == pytest.approx(1)
    assert split_passages({"description": variant}) == [normal]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Baut Pumpen. Die Firma wurde 1985 gegründet.", "Baut Pumpen."),
        ("Ein Hersteller von Pumpen mit Sitz in Köln.", "Ein Hersteller von Pumpen."),
        ("Die 1985 gegründete Firma baut Pumpen.", "Die 1985 gegründete Firma baut Pumpen."),
        ("旅客を運ぶ。1985年に設立され、本社は東京都にあります。", "旅客を運ぶ。"),
    ],
)
def test_founding_and_address_clauses_are_not_embedded(description, expected):
    assert split_passages({"description": description}) == [expected]


def test_company_name_is_removed_from_unspaced_text():
    assert "北風航空" not in split_passages({"name": "北風航空", "description": "北風航空は旅客を運ぶ。"})[0]


@pytest.mark.parametrize(
    ("english_count", "expected"),
    [(0, MULTILINGUAL_TEXT_MODEL), (1000, MULTILINGUAL_TEXT_MODEL), (5000, ENGLISH_TEXT_MODEL)],
)
def test_automatic_model_depends_on_the_ratio_of_other_languages(english_count, expected):
    german = SAMPLE.filter(language="de")["description"].to_list()
    descriptions = pl.Series([None, *german, *["Maker of pumps"] * english_count])
    assert resolve_text_model("auto", descriptions=descriptions).name == expected


def test_automatic_english_model_does_not_embed_other_languages():
    companies = SAMPLE.filter(business="airline")
    vectors = TextEncoder(resolve_text_model("auto")).encode_companies(companies.iter_rows(named=True))
    assert vectors.any(axis=1).tolist() == (companies["language"] == "en").to_list()


def test_mixed_languages_match_by_business():
    encoder = TextEncoder(resolve_text_model("auto", descriptions=SAMPLE["description"]))
    vectors = encoder.encode_companies(SAMPLE.iter_rows(named=True))
    features = TextFeatures(vectors - vectors.mean(axis=0), fit_descriptions(SAMPLE["description"])[1])
    similarities = features.compute_similarities(features) - 2 * np.eye(SAMPLE.height)
    businesses = SAMPLE["business"].to_numpy()
    assert (businesses[similarities.argmax(axis=1)] == businesses).mean() >= 0.85
