"""Generate the demo's relations, affiliations and parties."""

from collections import defaultdict
from itertools import accumulate
from random import Random
from typing import TypedDict

from peerscope.demo.companies import LAST_YEAR, DemoCompany, sample_date
from peerscope.demo.examples import COMPETITOR_PAIRS
from peerscope.demo.templates import NameGenerator, build_slug
from peerscope_model.data import schema
from peerscope_model.data.records import Affiliation, Relation

_ROLES = ("Founder", "CEO", "CTO", "CFO", "Board member")
_FUND_SUFFIXES = ("Ventures", "Partners", "Growth", "Equity")
_FIRST_LINK_YEAR = 2010
_SERIAL_BUYER_SHARE = 0.65  # The share of a niche's acquisitions that one company makes.


class Party(TypedDict):
    id: str
    name: str
    kind: str


class LinkGenerator:
    """Accumulates links one niche at a time. Some funds and all advisers are shared between niches."""

    def __init__(self, rng: Random, name_generator: NameGenerator) -> None:
        self._rng = rng
        self._name_generator = name_generator
        # Keyed by type and unordered pair, so that each pair has at most one relation of a type.
        self._relations: dict[tuple[str, ...], Relation] = {}
        self.affiliations: list[Affiliation] = []
        self.parties: list[Party] = []
        self._sector_funds: dict[str, list[Party]] = {}
        self._generalist_funds = self._create_funds(6)
        self._advisers = [
            self._create_party(f"{name_generator.generate_word()} Advisory", "adviser") for _ in range(5)
        ]

    @property
    def relations(self) -> list[Relation]:
        return list(self._relations.values())

    def add_niche(self, companies: list[DemoCompany]) -> None:
        """Add the links of `companies`, which are all the companies of one niche."""
        self._add_competitors(companies)
        self._add_deals(companies)
        self._add_people(companies)
        self._add_investors(companies)
        self._add_events(companies)

    def _add_competitors(self, companies: list[DemoCompany]) -> None:
        """Sample competitors mostly from the same segment, and large companies more often."""
        rng = self._rng
        companies_by_id = {company.id: company for company in companies}
        for source_id, target_id in COMPETITOR_PAIRS:
            if source_id in companies_by_id:
                self._add_relation(companies_by_id[source_id], companies_by_id[target_id], schema.COMPETITOR)
        # Keyed by segment. The key None is the whole niche.
        pools: dict[int | None, list[DemoCompany]] = defaultdict(list, {None: companies})
        for company in companies:
            pools[company.segment].append(company)
        cumulative_weights = {
            segment: list(accumulate(company.profile["employees"] ** 0.3 for company in pool))
            for segment, pool in pools.items()
        }
        for company in companies:
            for _ in range(3 if company.is_example else rng.choice((0, 0, 1, 2, 2, 3))):
                segment = company.segment if rng.random() < 0.8 else None
                competitor = rng.choices(pools[segment], cum_weights=cumulative_weights[segment])[0]
                self._add_relation(company, competitor, schema.COMPETITOR)

    def _add_deals(self, companies: list[DemoCompany]) -> None:
        buyers = [company for company in companies if company.is_listed]
        for company in companies:
            if not buyers or company.is_listed:
                continue
            if company.acquisition_date:
                buyer = self._rng.choice(buyers)
                if Random(company.id).random() < _SERIAL_BUYER_SHARE:
                    buyer = _select_serial_buyer(buyers)
                self._add_relation(buyer, company, schema.ACQUISITION, company.acquisition_date)
            elif self._rng.random() < 0.08:
                self._add_relation(self._rng.choice(buyers), company, schema.INVESTMENT)

    def _add_people(self, companies: list[DemoCompany]) -> None:
        rng = self._rng
        people: list[Party] = []
        for company in companies:
            team: dict[str, tuple[Party, str]] = {}
            for role in rng.sample(_ROLES, rng.randint(2 if company.is_example else 0, 4)):
                if not people or rng.random() < 0.7:
                    person = self._create_party(self._name_generator.generate_person_name(), "person")
                    people.append(person)
                else:
                    person = rng.choice(people)
                team[person["id"]] = person, role
            for person, role in team.values():
                date = str(company.profile["founded_year"]) if role == "Founder" else None
                self._add_affiliation(company, person, role, date)

    def _add_investors(self, companies: list[DemoCompany]) -> None:
        rng, sector = self._rng, companies[0].niche.sector
        if sector not in self._sector_funds:
            self._sector_funds[sector] = self._create_funds(4)
        # The niche's own funds are listed twice, which doubles their probability.
        niche_funds = self._create_funds(3 + len(companies) // 40)
        funds = niche_funds * 2 + self._sector_funds[sector] + self._generalist_funds
        for company in companies:
            fund_count = rng.randint(2 if company.is_example else 0, 4)
            for fund in {fund["id"]: fund for fund in rng.sample(funds, fund_count)}.values():
                role = "Shareholder" if company.is_listed else rng.choice(("Lead", "Investor"))
                self._add_affiliation(company, fund, role)
            if rng.random() < 0.15:
                self._add_affiliation(company, rng.choice(self._advisers), "Financial adviser")

    def _add_events(self, companies: list[DemoCompany]) -> None:
        industry = companies[0].niche.industry
        summit = self._create_party(f"{self._name_generator.generate_word()} {industry} summit", "event")
        watchlist = self._create_party(f"{industry} companies to watch", "collection")
        for company in companies:
            if self._rng.random() < 0.3:
                self._add_affiliation(company, summit, "Exhibitor")
            if self._rng.random() < 0.15:
                self._add_affiliation(company, watchlist, None)

    def _create_funds(self, fund_count: int) -> list[Party]:
        generate_word = self._name_generator.generate_word
        names = [f"{generate_word()} {self._rng.choice(_FUND_SUFFIXES)}" for _ in range(fund_count)]
        return [self._create_party(name, "investor") for name in names]

    def _create_party(self, name: str, kind: str) -> Party:
        party = Party(id=build_slug(name), name=name, kind=kind)
        self.parties.append(party)
        return party

    def _add_affiliation(
        self, company: DemoCompany, party: Party, role: str | None, date: str | None = None
    ) -> None:
        date = date or self._sample_link_date(company)
        self.affiliations.append(
            Affiliation(company=company.id, party=party["id"], kind=party["kind"], role=role, date=date)
        )

    def _add_relation(
        self, source: DemoCompany, target: DemoCompany, relation_type: str, date: str | None = None
    ) -> None:
        date = date or self._sample_link_date(source, target)
        key = (relation_type, *sorted((source.id, target.id)))
        self._relations.setdefault(
            key, Relation(source=source.id, target=target.id, type=relation_type, date=date)
        )

    def _sample_link_date(self, *companies: DemoCompany) -> str:
        """Sample a date on which all `companies` existed and none had been acquired."""
        first_year = max(_FIRST_LINK_YEAR, *(company.profile["founded_year"] for company in companies))
        last_years = [int(date[:4]) - 1 for company in companies if (date := company.acquisition_date)]
        return sample_date(self._rng, first_year, max(first_year, min(last_years, default=LAST_YEAR)))


def _select_serial_buyer(buyers: list[DemoCompany]) -> DemoCompany:
    """Select the listed example company if the niche has one, or else the largest employer."""
    return max(buyers, key=lambda buyer: (buyer.is_example, buyer.profile["employees"]))
