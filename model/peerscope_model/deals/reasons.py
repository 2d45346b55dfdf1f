"""Explains a buyer or a target with facts that a reader can check: earlier deals, links and relative size."""

import math
from collections.abc import Iterator

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.deals.companies import PROFILE
from peerscope_model.deals.features import SHARED_PERSON, DealMarket, Features
from peerscope_model.deals.summaries import CLOSEST_DEAL_INDEXES
from peerscope_model.ranking.explanations import Reason

REASON_FEATURE_NAMES = ("text", "topic", "competitor", "stake", SHARED_PERSON, *CLOSEST_DEAL_INDEXES)
# The mean of the text and topic cosines at which two businesses are called related, and closely related.
RELATED_COSINE = 0.25
CLOSE_COSINE = 0.45

# The figures that sizes are compared on, in order of preference.
_SIZE_LABELS = {"equity": "equity value", "revenue": "revenue", "employees": "headcount"}


def explain_pairs(
    catalog: Catalog, market: DealMarket, buyers: np.ndarray, targets: np.ndarray, features: Features
) -> list[list[Reason]]:
    """Return the reasons for each pair of `buyers` and `targets`, one of which has a single element."""
    buyers, targets = np.broadcast_arrays(buyers, targets)
    deals, closest = (
        market.acquisitions,
        np.column_stack([features[name] for name in CLOSEST_DEAL_INDEXES]).astype(int),
    )
    indexes = np.unique(closest[closest >= 0])
    indexes = indexes[deals.targets[indexes] < catalog.row_count]  # A supplied company is not in the catalog.
    summaries = catalog.get_summaries(deals.targets[indexes].tolist())
    labels = {
        index: (
            summary["id"] or "",
            f"{summary['name'] or summary['id']}{'' if math.isnan(year) else f' ({int(year)})'}",
        )
        for index, year, summary in zip(
            indexes.tolist(), deals.years[indexes].tolist(), summaries, strict=True
        )
    }
    facts = zip(
        closest.tolist(),
        deals.count_deals(buyers).tolist(),
        ((features["text"] + features["topic"]) / 2).tolist(),
        features["competitor"].tolist(),
        features["stake"].tolist(),
        features[SHARED_PERSON].tolist(),
        market.companies.take_profiles(buyers).tolist(),
        market.companies.take_profiles(targets).tolist(),
        strict=True,
    )
    return [
        [
            _explain_deals([labels[index] for index in deal_indexes if index in labels], count),
            *_explain_pair(*others),
        ]
        for deal_indexes, count, *others in facts
    ]


def _explain_deals(named_deals: list[tuple[str, str]], deal_count: int) -> Reason:
    """`named_deals` has the id and the label of each acquired company to name."""
    if not named_deals:
        return {"kind": "first_time", "text": "The buyer has no acquisition on record", "items": []}
    ids, labels = zip(*named_deals, strict=True)
    prefix = "acquired" if deal_count == len(ids) else f"made {deal_count} acquisitions, including"
    return {"kind": "earlier_deals", "text": f"The buyer {prefix} {', '.join(labels)}", "items": list(ids)}


def _explain_pair(
    cosine: float,
    is_competitor: bool,
    has_stake: bool,
    shares_person: bool,
    buyer: list[float],
    target: list[float],
) -> Iterator[Reason]:
    if has_stake:
        yield Reason(kind="stake", text="The buyer has invested in the target", items=[])
    if is_competitor:
        yield Reason(kind="competitor", text="The two are recorded as competitors or peers", items=[])
    if shares_person:
        yield Reason(kind="shared_person", text="A person has had a role at both", items=[])
    fit = []
    if cosine >= RELATED_COSINE:
        fit.append(f"have {'closely ' if cosine >= CLOSE_COSINE else ''}related descriptions")
    if category := next(
        (name for name in ("industry", "sector") if buyer[PROFILE[name]] == target[PROFILE[name]] > 0), None
    ):
        fit.append(f"are in the same {category}")
    if fit:
        yield Reason(kind="fit", text=f"The two {' and '.join(fit)}", items=[])
    for name, label in _SIZE_LABELS.items():
        if buyer[PROFILE[name]] > 0 and target[PROFILE[name]] > 0:
            ratio = float(f"{math.expm1(buyer[PROFILE[name]]) / math.expm1(target[PROFILE[name]]):.2g}")
            text = f"The buyer's {label} is {ratio:,.10g} times the target's"
            yield Reason(kind="ability_to_pay", text=text, items=[])
            break
