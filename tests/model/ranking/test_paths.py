"""Checks path finding against a brute-force traversal of every relation."""

from dataclasses import replace

import numpy as np
import pytest

from peerscope_model.ranking import paths as paths_module
from peerscope_model.ranking.paths import (
    HUB_DEGREE,
    MAX_FIRST_HOPS,
    MAX_PATHS,
    PathFinder,
    StoredLinkLookup,
    SuppliedLinkLookup,
    group_steps_by_company,
    select_first_by_id,
)


@pytest.fixture(scope="module", params=["base", "apply_changes"])
def catalog(request, engine):
    base, rng = engine.catalog, np.random.default_rng(0)
    if request.param == "base":
        return base
    linked_rows = [row for row in range(base.row_count) if base.get_degree(row) > 3]
    changed_row, deleted_row, *target_rows = rng.permutation(linked_rows)[:22].tolist()
    original = base.get_company(changed_row)
    relations = [
        {"source": "000-new", "target": base.get_id(row), "type": relation_type}
        for row, relation_type in zip(target_rows, ["competitor", "supplier"] * 10, strict=True)
    ]
    added = replace(original, fields={"id": "000-new", "name": "New"}, relations=relations, affiliations=[])
    changed = replace(original, relations=original.relations[::2])
    return base.apply_changes([changed, added], [base.get_id(deleted_row)])


@pytest.fixture(scope="module")
def adjacency(catalog):
    """Maps each live row, then each linked row, to the steps between them."""
    return {
        row: {
            catalog.find_row(other_id): steps
            for other_id, steps in group_steps_by_company(
                catalog.get_id(row), catalog.get_relations(row)
            ).items()
        }
        for row in np.flatnonzero(catalog.live_mask).tolist()
    }


def is_competitor(steps):
    return any(relation_type == "competitor" for relation_type, _ in steps)


def test_filter_linked_rows_matches_enumerated_relations(catalog, adjacency):
    rng = np.random.default_rng(1)
    for row, links in adjacency.items():
        sample = np.flatnonzero(rng.random(catalog.row_count) < 0.7)
        expected = [other for other in sample.tolist() if other in links]
        expected_competitors = [other for other in expected if is_competitor(links[other])]
        assert catalog.filter_linked_rows(row, sample).tolist() == expected
        assert catalog.filter_linked_rows(row, sample, competitors_only=True).tolist() == expected_competitors
        assert catalog.get_degree(row) >= len(links)


@pytest.mark.parametrize(("hub_degree", "is_supplied"), [(HUB_DEGREE, False), (HUB_DEGREE, True), (4, False)])
def test_paths_exist_and_are_first_by_id(engine, catalog, adjacency, hub_degree, is_supplied, monkeypatch):
    monkeypatch.setattr(paths_module, "HUB_DEGREE", hub_degree)
    features, rng, path_lengths = engine.ranker.search_index.features, np.random.default_rng(2), set()
    for source_row in [*rng.choice(list(adjacency), 30).tolist(), max(adjacency)]:
        if is_supplied:
            source = SuppliedLinkLookup(catalog, catalog.get_company(source_row), source_row)
        else:
            source = StoredLinkLookup(catalog, features, source_row)
        finder, source_links = PathFinder(catalog, features, source), adjacency[source_row]
        second_hops = {*adjacency[hop] for hop in source_links}
        random_rows = rng.choice(list(adjacency), 20).tolist()
        for target_row in {*source_links, *second_hops, *random_rows} - {source_row}:
            target, target_links = StoredLinkLookup(catalog, features, target_row), adjacency[target_row]
            direct_steps, competitors, paths = finder.find_connection(target)
            assert sorted(direct_steps) == sorted(source_links.get(target_row, []))
            common_rows = sorted(source_links.keys() & target_links.keys(), key=catalog.get_id)
            expected_competitors = [
                row
                for row in common_rows
                if is_competitor(source_links[row]) and is_competitor(target_links[row])
            ]
            assert select_first_by_id(catalog, competitors, len(adjacency)) == expected_competitors
            for intermediate_rows, steps in paths:
                rows = [source_row, *intermediate_rows, target_row]
                assert all(step in adjacency[rows[i]][rows[i + 1]] for i, step in enumerate(steps))
                path_lengths.add(len(steps))
            if source.is_hub:  # A hub's paths may start only from its strongest links.
                continue
            if common_rows:
                expected = [[row] for row in common_rows if row not in expected_competitors]
                assert [rows for rows, _ in paths] == expected[:MAX_PATHS]
            elif not direct_steps and hub_degree > 4:
                first_hops = sorted(source_links, key=catalog.get_id)[:MAX_FIRST_HOPS]
                expected = [hop for hop in first_hops if adjacency[hop].keys() & target_links.keys()]
                assert [rows[0] for rows, _ in paths] == expected[:1]
    assert path_lengths == {2, 3}
