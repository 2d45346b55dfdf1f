"""Shared by `/gaps` and `/plan`: resolving a request's portfolios and their successor pairs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peerscope.services.resolution import build_subjects, identify_company
from peerscope_client.schemas.companies import CompanyRef
from peerscope_model.catalog import Catalog
from peerscope_model.catalog.ids import NO_ROW
from peerscope_model.data.records import CompanyFields
from peerscope_model.engine import Engine, Subject
from peerscope_model.errors import InvalidInputError, PeerscopeError
from peerscope_model.portfolios.gaps import GapRelation, GapSets, select_successor_indexes

MIN_SUCCESSOR_SCORE = 0.5  # The similarity score at the boundary of a market.


@dataclass(frozen=True)
class Member:
    """A company of a portfolio."""

    index: int  # in the request's list
    subject: Subject
    fields: CompanyFields
    inline_relations: list[GapRelation]  # Those that the request gives with other inline companies.


class SuggestedPair(NamedTuple):
    predecessor: str
    successor: str
    score: float


# By id. An inline company without one is identified by its name, or else by its first field in the request.
type Portfolio = Mapping[str, Member]


def resolve_portfolios(engine: Engine, **portfolios: Sequence[CompanyRef]) -> list[Portfolio]:
    """Resolve each request field in `portfolios`. A company that is listed twice counts once."""
    catalog = engine.catalog
    inline_ids = {
        company.id
        for companies in portfolios.values()
        for company in companies
        if not isinstance(company, str) and company.id and catalog.find_row(company.id) is None
    }
    fallback_ids: dict[str, str] = {}
    resolved: list[Portfolio] = []
    for field, companies in portfolios.items():
        split = [_split_inline_relations(company, inline_ids) for company in companies]
        identified = [
            identify_company(catalog, company, field, index) for index, (company, _) in enumerate(split)
        ]
        members: dict[str, Member] = {}
        for index, subject in enumerate(build_subjects(engine, identified)):
            fields = subject.company.fields if subject.company else catalog.get_fields(subject.row or 0)
            company_id = (
                fields.get("id")
                or fields.get("name")
                or fallback_ids.setdefault(repr(fields), f"{field}[{index}]")
            )
            relations = [
                GapRelation(source or company_id, target or company_id, kind)
                for source, target, kind in split[index][1]
            ]
            members.setdefault(company_id, Member(index, subject, fields, relations))
        resolved.append(members)
    return resolved


def list_relations(catalog: Catalog, portfolio: Portfolio) -> list[GapRelation]:
    """Return the relations whose endpoints are both in `portfolio`."""
    ids_by_row = {
        member.subject.row: name for name, member in portfolio.items() if member.subject.row is not None
    }
    rows, relations = np.array(sorted(ids_by_row), np.int32), list[GapRelation]()
    for company_id, member in portfolio.items():
        row, company = member.subject.row, member.subject.company
        if company:
            links = company.relations
        else:
            assert row is not None
            links = [
                *catalog.get_relations_between(row, other)
                for other in catalog.filter_linked_rows(row, rows).tolist()
            ]
        relations += member.inline_relations
        relations += (
            GapRelation(link.get("source") or company_id, link.get("target") or company_id, link.get("type"))
            for link in links
        )
    return [
        relation for relation in relations if relation.source in portfolio and relation.target in portfolio
    ]


def resolve_successors(
    catalog: Catalog, pairs: Sequence[Sequence[str]], current: Portfolio, target: Portfolio
) -> list[tuple[str, str]]:
    """Return `pairs` as ids of `current` and `target`."""

    def resolve_id(index: int, side: int, portfolio: Portfolio, portfolio_name: str) -> str:
        reference = pairs[index][side]
        try:
            company_id = (
                reference if reference in portfolio else catalog.get_id(catalog.resolve_row(reference))
            )
        except PeerscopeError:
            company_id = reference
        if company_id not in portfolio:
            remedy = "Give each pair as a company of `current`, then a company of `target`."
            field = f"successors[{index}][{side}]"
            raise InvalidInputError(
                f"{reference!r} is not in `{portfolio_name}`.", remedy=remedy, field=field
            )
        return company_id

    return [
        (resolve_id(index, 0, current, "current"), resolve_id(index, 1, target, "target"))
        for index in range(len(pairs))
    ]


def suggest_successors(
    engine: Engine, companies: GapSets[str], current: Portfolio, target: Portfolio
) -> list[SuggestedPair]:
    """Pair the companies that are only in `current` with the similar ones that are only in `target`."""
    if not (companies.only_current and companies.only_target):
        return []
    candidates = [target[company_id].subject for company_id in companies.only_target]
    rows = [NO_ROW if candidate.row is None else candidate.row for candidate in candidates]
    supplied = {index: candidate for index, candidate in enumerate(candidates) if candidate.company}
    scores = np.stack(
        [
            engine.score_candidates(current[name].subject, rows, "similarity", supplied)
            for name in companies.only_current
        ]
    )
    return [
        SuggestedPair(companies.only_current[row], companies.only_target[column], scores.item(row, column))
        for row, column in select_successor_indexes(scores, MIN_SUCCESSOR_SCORE)
    ]


def _split_inline_relations(
    company: CompanyRef, inline_ids: Collection[str]
) -> tuple[CompanyRef, list[tuple[str | None, str | None, str]]]:
    """Take out of `company` its relations with other inline companies, which the catalog cannot resolve."""
    if isinstance(company, str) or not company.relations:
        return company, []
    stored_relations, inline_relations = [], []
    for link in company.relations:
        if any(endpoint != company.id and endpoint in inline_ids for endpoint in (link.source, link.target)):
            inline_relations.append((link.source, link.target, link.type.lower()))
        else:
            stored_relations.append(link)
    return company.model_copy(update={"relations": stored_relations}), inline_relations
