"""Builds from sparse, realistic inputs."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from planted import generate_planted_dataset

from peerscope_model.build import BuildOptions, build_snapshot
from peerscope_model.data.dataset import Company, Dataset
from peerscope_model.errors import InsufficientDataError, InvalidInputError
from peerscope_model.inference import Inference
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.valuation.types import ValuationRequest


def find_similar_rows(engine, subject, k=3):
    return [hit.row for hit in engine.find_similar([subject], limit=k, allowed_mask=engine.catalog.live_mask)]


def generate_vector_dataset(**options):
    """Return a planted dataset with user-supplied vectors and no descriptions, and each row's group."""
    dataset, text_features, groups = generate_planted_dataset(**options)
    companies = dataset.companies.with_columns(description=pl.lit(None, pl.String))
    return replace(dataset, companies=companies, vectors=text_features.vectors), groups


def test_descriptions_suffice_for_similarity_but_not_for_valuation(build, open_engine, market):
    top_industries = market.companies["industry"].value_counts().sort("count", "industry").tail(4)["industry"]
    companies = market.companies.filter(pl.col("industry").is_in(top_industries.implode()))
    companies = companies.drop_nulls("description").head(30)
    engine = open_engine(build(Dataset.from_tables(companies.select("id", "name", "description"))))
    industries = companies["industry"].to_numpy()
    nearest_rows = [find_similar_rows(engine, engine.get_stored_subject(row))[0] for row in range(30)]
    assert np.mean(industries[nearest_rows] == industries) > 0.8
    subject = engine.get_stored_subject(0)
    competitors = engine.find_competitors(subject, limit=50, allowed_mask=engine.catalog.live_mask)
    assert len(competitors) == 29 and all(0 <= hit.score < 1 for hit in competitors)
    with pytest.raises(InsufficientDataError, match="value"):
        engine.value_company(subject, ValuationRequest())


def test_two_name_only_companies_build_and_answer_with_a_warning(build, open_engine):
    companies = pl.DataFrame({"id": ["a", "b"], "name": ["Alder", "Birch"]})
    engine = open_engine(build(Dataset.from_tables(companies)))
    assert find_similar_rows(engine, engine.get_stored_subject(0)) == [1]
    assert "Too little data" in engine.build_warnings(engine.get_stored_subject(0))[0]
    (described,) = engine.encode_subjects([Company({"description": "Sells trees."})])
    assert len(find_similar_rows(engine, described)) == 2


def test_build_rejects_one_company_and_writes_nothing(tmp_path):
    dataset = Dataset.from_tables(pl.DataFrame({"id": ["a"], "name": ["a"]}))
    with pytest.raises(InsufficientDataError):
        build_snapshot(dataset, tmp_path, BuildOptions())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoder", ["hgt", "fastrp"])
def test_supplied_vectors_replace_text_with_any_encoder(build, open_engine, encoder):
    dataset, groups = generate_vector_dataset(group_count=5, group_size=16, links_per_company=2)
    engine = open_engine(build(dataset, encoder=encoder))
    nearest_rows = [find_similar_rows(engine, engine.get_stored_subject(row)) for row in range(80)]
    assert np.mean(groups[nearest_rows] == groups[:, None]) > 0.85

    links = [{"target": f"c{row:05}", "type": "competitor"} for row in np.flatnonzero(groups == 0)[:3]]
    linked, text_only = engine.encode_subjects(
        [Company({"name": "New"}, links), Company({"description": "Only words."})]
    )
    assert (groups[find_similar_rows(engine, linked)] == 0).all()
    assert "your own vectors" in engine.build_warnings(text_only)[0]


def test_build_is_deterministic_for_a_seed(build):
    dataset, _ = generate_vector_dataset(group_count=4, group_size=10, links_per_company=2)
    first, same_seed, other_seed = (
        CompanyFeatures.from_snapshot(build(dataset, seed=seed)).graph_vectors for seed in (1, 1, 2)
    )
    assert (first == same_seed).all() and not (first == other_seed).all()


def test_inference_accepts_empty_tasks_and_rejects_unknown_ones(build):
    dataset, _ = generate_vector_dataset(group_count=2, group_size=5, links_per_company=2)
    inference = Inference(build(dataset), "cpu")
    assert [inference.run_task(task, []) for task in ("text", "graph", "nearest", "hm2")] == [[]] * 4
    with pytest.raises(InvalidInputError, match="no task called 'translate'"):
        inference.run_task("translate", [])


def test_shared_sector_outweighs_a_shared_name_word_without_descriptions(build, open_engine):
    sectors = {
        "Passenger Airlines": ["Kestrel Air Lines", "Southwind", "Jetmoor"],
        "Industrial Gases": ["Air Compounds", "Lindqvist", "Argonia"],
        "Hotels and Cruises": ["Fjord Cruise Line", "Marrowby", "Festival"],
        "Regional Banks": ["Tarn Trust", "Keyfield", "Huntley"],
    }
    records = sorted((name, name, sector) for sector, names in sectors.items() for name in names)
    companies = pl.DataFrame(records, schema=["id", "name", "sector"], orient="row")
    engine = open_engine(build(Dataset.from_tables(companies)))
    subject = engine.get_stored_subject(engine.catalog.find_row("Kestrel Air Lines"))
    assert set(map(engine.catalog.get_id, find_similar_rows(engine, subject, 2))) == {"Southwind", "Jetmoor"}
