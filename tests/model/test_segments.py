"""Segmentation of planted markets."""

from collections import Counter
from random import Random

import numpy as np
import pytest
from scipy import sparse

from peerscope_model.data.records import iter_company_fields
from peerscope_model.segments import clustering, segment_companies
from peerscope_model.text.similarity import TextFeatures

# By language: a template with a slot for the topic, and the topics.
MARKETS = {
    "en": ("The company offers {} for {} in Ohio.", ["cold storage", "solar panels", "pet insurance"]),
    "de": (
        "Das Unternehmen bietet {} für {} und ist in der Schweiz.",
        ["Kühlhäuser", "Solaranlagen", "Tierfutter"],
    ),
    "zh": ("公司是{}的供应商，{}。", ["冷链物流", "光伏组件", "宠物保险"]),
    "ja": ("当社は{}を{}に提供する。", ["冷凍倉庫", "太陽光発電", "ペット保険"]),
}


def plant_market(template, topics, size):
    """Return companies that cycle through `topics`, and vectors that are close within a topic."""
    companies = [
        {"id": f"c{index:04}", "description": template.format(topics[index % len(topics)], f"w{index}")}
        for index in range(size)
    ]
    vectors = np.eye(16)[np.arange(size) % len(topics)] + np.random.default_rng(0).normal(0, 0.03, (size, 16))
    return companies, TextFeatures(vectors, sparse.csr_array((size, 1), dtype=np.float32))


@pytest.mark.parametrize("language", MARKETS)
def test_planted_topics_become_the_segments_and_their_labels(engine, language):
    template, topics = MARKETS[language]
    segments = segment_companies(engine.catalog, *plant_market(template, topics, 30))
    assert {segment.label.lower(): sorted(segment.indexes) for segment in segments} == {
        topic.lower(): list(range(index, 30, 3)) for index, topic in enumerate(topics)
    }


def test_companies_outside_the_sample_join_their_segment(engine, monkeypatch):
    monkeypatch.setattr(clustering, "MAX_SAMPLE_SIZE", 20)
    segments = segment_companies(engine.catalog, *plant_market(*MARKETS["en"], 90), 3)
    assert sorted(sorted(segment.indexes) for segment in segments) == [
        list(range(i, 90, 3)) for i in range(3)
    ]


@pytest.mark.parametrize("segment_count", [None, 1, 5])
@pytest.mark.parametrize("size", [0, 1, 2, 3, 7])
@pytest.mark.parametrize("has_text", [True, False])
def test_any_market_is_partitioned_with_distinct_labels(engine, size, segment_count, has_text):
    companies, features = plant_market(*MARKETS["en"], size)
    if not has_text:
        companies, features = [{} for _ in companies], TextFeatures(0 * features.vectors, features.terms)
    segments = segment_companies(engine.catalog, companies, features, segment_count)
    assert sorted([*segment.indexes for segment in segments]) == list(range(size))
    assert len({segment.label for segment in segments}) == len(segments)
    if segment_count and has_text:
        assert len(segments) == min(size, segment_count)


def test_segments_follow_the_demo_industries_in_any_input_order(engine):
    companies = list(iter_company_fields(engine.catalog.get_table(range(engine.catalog.row_count))))
    industries = dict(
        Counter(fields.get("industry") for fields in companies if "industry" in fields).most_common(4)
    )
    rows = [row for row, fields in enumerate(companies) if fields.get("industry") in industries]

    def list_segments(rows):
        # Without the industry column, only the text can separate them.
        texts = [
            {"id": companies[row]["id"], "description": companies[row].get("description")} for row in rows
        ]
        segments = segment_companies(engine.catalog, texts, engine.ranker.get_text_features(rows), 4)
        return [(segment.label, [rows[index] for index in segment.indexes]) for segment in segments]

    segments = list_segments(rows)
    majority_counts = [
        max(Counter(companies[row]["industry"] for row in members).values()) for _, members in segments
    ]
    assert sum(majority_counts) >= 0.9 * len(rows)
    assert list_segments(Random(0).sample(rows, len(rows))) == segments
