import copy
import itertools

import numpy as np
import pytest
import torch

from peerscope_model.graph.dated_edges import EDGE_TYPES
from peerscope_model.nn.hm2 import HEAD_COUNT, HIDDEN_SIZE, HM2, LinkageAttention
from peerscope_model.nn.hm2_inference import HM2Inference
from peerscope_model.training.hm2 import BatchBuilder, compute_triplet_loss
from peerscope_model.training.valuation_corpus import ValuationCorpus
from peerscope_model.valuation.features import FeatureScaler
from peerscope_model.valuation.hm2_neighbors import (
    COMPANY_SLOTS,
    EMPTY_SLOT,
    FORWARD_OFFSET,
    LINK_CODE_COUNT,
    SLOT_COUNT,
)
from peerscope_model.valuation.pool import compute_hm2_attributes
from peerscope_model.valuation.valuer import Valuer


@pytest.fixture(scope="module")
def build_batch(harness):
    """Build the batch and the neighborhoods of some rows."""
    catalog = harness.catalog
    corpus = ValuationCorpus.from_dataset(
        harness.dataset, catalog.graph, harness.text_features, catalog.canonical_rows, 0
    )
    builder, all_inputs = BatchBuilder(corpus), corpus.build_inputs(np.arange(catalog.row_count))
    scaler = FeatureScaler.fit(compute_hm2_attributes(all_inputs, corpus.market))
    return lambda rows, **options: builder.build_batch(rows, corpus.build_inputs(rows), scaler, **options)


@pytest.fixture(scope="module")
def rows(harness):
    """A listed company that has no links, followed by startups."""
    ids = ["listed-007", *list(harness.companies)[110:140]]
    return np.array([harness.catalog.find_row(company_id) for company_id in ids])


@pytest.fixture(scope="module")
def batch(build_batch, rows):
    return build_batch(rows)[0]


@pytest.fixture(scope="module")
def network(batch):
    torch.manual_seed(0)
    network = HM2(*batch.input_sizes).eval()
    for encoder in network.encoders:
        torch.nn.init.normal_(encoder.omega)  # Sharper attention makes errors in it detectable.
    return network.requires_grad_(False)


def test_output_is_independent_of_batch(build_batch, rows, batch, network):
    batched_output = network(batch)
    for index in range(len(rows)):
        single_output = network(build_batch(rows[index : index + 1])[0])
        expected = [tensor[index : index + 1] for tensor in batched_output]
        torch.testing.assert_close(list(single_output), expected, atol=1e-4, rtol=0)


def test_batched_worker_results_equal_single_results(harness, make_startup):
    inference, recorded_items = HM2Inference(harness.snapshot), []

    def record_items(task, items):
        recorded_items.extend(items)
        return inference.estimate_values(items)

    valuer = Valuer.from_snapshot(harness.snapshot, record_items, harness.text_features.take_rows)
    for company in (make_startup("fund-0"), "startup-020", make_startup("fund-3"), "startup-033"):
        harness.value_company(company, valuer=valuer, exclude=["startup-001"])
    single_results = [inference.estimate_values([item])[0] for item in recorded_items]
    assert len(single_results) == 4
    for single, batched in zip(single_results, inference.estimate_values(recorded_items), strict=True):
        assert single["nodes"] == batched["nodes"]
        assert single["log_value"] == pytest.approx(batched["log_value"], abs=1e-4)


def test_padding_is_masked(batch, network):
    batch = batch._replace(node_mask=batch.node_mask & (torch.arange(SLOT_COUNT + 1) % 4 != 3))
    padding_mask = ~batch.node_mask[:, 1:, None]
    perturbed = batch._replace(
        companies=batch.companies + 9 * padding_mask[:, :COMPANY_SLOTS],
        members=batch.members + 9 * padding_mask[:, COMPANY_SLOTS:],
    )
    torch.testing.assert_close(network(perturbed), network(batch))
    assert not network(batch).effects[padding_mask[..., 0]].any()


def test_neighbor_effect_equals_change_from_substituting_mean_state(batch, network):
    """The equality is exact under uniform attention. An untrained network's mean state is zero."""
    uniform = copy.deepcopy(network)
    for parameter in (uniform.encoders[1].omega, uniform.projections[2].bias):
        parameter.zero_()
    ablated = batch._replace(members=batch.members * torch.tensor([0, 1, 1, 1])[:, None])
    effects = uniform(batch).effects[:, COMPANY_SLOTS]
    assert effects[1:].abs().min() > 1e-5
    torch.testing.assert_close(effects, uniform(batch).value - uniform(ablated).value)


def test_output_is_invariant_to_neighbor_order(batch, network):
    order = [0, *range(COMPANY_SLOTS, 0, -1), *range(SLOT_COUNT, COMPANY_SLOTS, -1)]
    permuted = batch._replace(
        companies=batch.companies.flip(1),
        members=batch.members.flip(1),
        node_mask=batch.node_mask[:, order],
        links=batch.links[:, order][:, :, order],
        stakes=batch.stakes[:, order][:, :, order],
    )
    torch.testing.assert_close(network(permuted).value, network(batch).value)


def test_role_stake_and_direction_each_change_the_estimate(batch, network):
    founder, ceo = (FORWARD_OFFSET + EDGE_TYPES.index(role) for role in ("founder", "chief executive"))
    for modified in (
        batch._replace(links=torch.where(batch.links == founder, ceo, batch.links)),
        batch._replace(stakes=batch.stakes.sqrt()),
        batch._replace(links=batch.links.mT),
    ):
        assert (network(modified).value - network(batch).value)[1:].abs().mean() > 1e-4


@torch.no_grad()
def test_attention_matches_equations_4_and_5():
    torch.manual_seed(0)
    layer, node_count = LinkageAttention(), 4
    states = torch.randn(node_count, HIDDEN_SIZE)
    links, stakes = (
        torch.randint(LINK_CODE_COUNT, (node_count, node_count)),
        torch.rand(node_count, node_count),
    )
    pooled, _ = layer(states[None], torch.ones(1, node_count, dtype=torch.bool), links[None], stakes[None])
    for omega in layer.omega:
        scores = torch.zeros(HEAD_COUNT, node_count, node_count)
        for head, k, j in itertools.product(range(HEAD_COUNT), range(node_count), range(node_count)):
            edge_features = torch.cat([layer.link_embedding(links[k, j]), stakes[k, j, None]])
            scores[head, k, j] = edge_features @ omega[head] @ (states[k] * states[j])
        states = (scores.softmax(dim=2) @ states).mean(dim=0)
    torch.testing.assert_close(pooled[0], states[1:].mean(dim=0))


def test_triplet_loss_matches_equation_7():
    # The first two share a business. The last has another level, so it is in no triplet.
    embeddings, levels = torch.tensor([[0.0], [2.0], [-0.5], [0.1]]), torch.tensor([1, 1, 1, 2])
    loss = compute_triplet_loss(embeddings, levels, torch.tensor([7, 7, 8, 8]))
    assert loss.item() == pytest.approx(((1 + 2 - 0.5) + (1 + 2 - 2.5)) / 2, abs=1e-4)


def test_walks_reach_indirect_neighbors_but_never_the_subject(build_batch, rows):
    sampled_nodes = build_batch(rows)[1].nodes
    direct_nodes = build_batch(rows, restart_probability=1.0)[1].nodes
    assert not (sampled_nodes == rows[:, None]).any()
    assert (sampled_nodes[0] == EMPTY_SLOT).all()
    assert (sampled_nodes != EMPTY_SLOT).sum() > 2 * (direct_nodes != EMPTY_SLOT).sum()
