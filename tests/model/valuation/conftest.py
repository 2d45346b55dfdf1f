"""A synthetic market with known true values, and valuation models fitted on it without a text model."""

import math
from functools import cached_property
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from peerscope_client.schemas.valuation import Valuation
from peerscope_model.catalog import Catalog, write_catalog
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company, Dataset
from peerscope_model.data.records import build_company_table
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.nn.hm2_inference import HM2Inference
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.snapshot import SnapshotWriter
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.text.tfidf import TfidfVectorizer
from peerscope_model.training.valuation import fit_valuation
from peerscope_model.valuation.types import SuppliedPeer, ValuationRequest
from peerscope_model.valuation.valuer import Valuer

REVENUE_MULTIPLES = {"Software": 8.0, "Freight": 1.0, "Mining": 2.5, "Regional banks": 3.0}
INDUSTRIES = list(REVENUE_MULTIPLES)


def generate_description(rng, industry):
    stem = industry.split()[-1].lower()
    industry_terms = [f"{stem}{number}" for number in rng.sample(range(30), 12)]
    generic_terms = [f"w{number}" for number in rng.sample(range(200), 8)]
    return " ".join(industry_terms + generic_terms)


def generate_listed_company(rng, index):
    industry = INDUSTRIES[index % len(INDUSTRIES)]
    revenue, margin = rng.lognormvariate(20, 1), rng.uniform(0.12, 0.28)
    enterprise_value = revenue * REVENUE_MULTIPLES[industry] * margin / 0.2 * rng.lognormvariate(0, 0.2)
    debt, cash = enterprise_value * rng.uniform(0.05, 0.2), enterprise_value * rng.uniform(0, 0.1)
    figures = {"revenue": revenue, "ebitda": revenue * margin, "net_income": revenue * margin / 2}
    figures |= {"book_value": enterprise_value * rng.uniform(0.3, 0.6), "debt": debt, "cash": cash}
    return {
        "id": f"listed-{index:03}",
        "name": f"Listed {index:03}",
        "description": generate_description(rng, industry),
        "website": f"https://listed-{index}.example",
        "industry": industry,
        "employees": round(revenue / 250e3),
        "currency": "EUR" if index % 5 == 4 else "USD",
        "as_of": "2020-03-31" if index % 10 == 8 else "2022-04-22",
        "value_basis": "market",
        "revenue_growth": (index * 7 % 10 - 2) / 25,
        **{name: float(round(amount)) for name, amount in figures.items()},
        "equity_value": float(round(enterprise_value - debt + cash)),
    }


def generate_startup(rng, index):
    """Return a startup whose price is proportional to funding, and 6 times higher with fund 0 or 1."""
    industry, funding, year = INDUSTRIES[index % 3], rng.lognormvariate(15.5, 0.7), 2012 + index % 8
    fund, company_id = rng.randrange(5), f"startup-{index:03}"
    company = {
        "id": company_id,
        "name": f"Startup {index:03}",
        "description": generate_description(rng, industry),
        "industry": industry,
        "funding_total": float(round(funding, -3)),
        "currency": "USD",
        "as_of": f"{year}-06-15",
        "value_basis": "deal",
        "equity_value": funding * (12 if fund < 2 else 2) * rng.lognormvariate(0, 0.3),
    }
    relations = [
        {"source": "listed-000", "target": company_id, "type": "acquisition", "date": company["as_of"]},
        {"source": company_id, "target": f"startup-{max(index - 3, 0):03}", "type": "competitor"},
    ]
    affiliations = [
        {"party": f"fund-{fund}", "kind": "investor", "weight": 0.2, "date": f"{year - 2}"},
        {"party": f"person-{rng.randrange(50)}", "kind": "person", "role": "Founder"},
    ]
    return company, relations, [{"company": company_id, **affiliation} for affiliation in affiliations]


def generate_market_tables(seed=0, listed_count=100, startup_count=70):
    rng = Random(seed)
    companies = [generate_listed_company(rng, index) for index in range(listed_count)]
    relations, affiliations = [], []
    for index in range(startup_count):
        company, company_relations, company_affiliations = generate_startup(rng, index)
        companies.append(company)
        relations += company_relations
        affiliations += company_affiliations
    return companies, relations, affiliations


class SyntheticMarket:
    """A dataset with text features. The dense vectors are a random projection of the TF-IDF terms."""

    def __init__(self, companies, relations=(), affiliations=(), history=(), vectorizer=None):
        self.companies = {company["id"]: company for company in companies}
        self.dataset = Dataset.from_tables(
            schema.build_table(companies, schema.COMPANIES),
            schema.build_table(relations, schema.RELATIONS),
            schema.build_table(affiliations, schema.AFFILIATIONS),
            history=schema.build_table(history, schema.HISTORY),
        )
        self.vectorizer = vectorizer or TfidfVectorizer.fit_transform(self.dataset.companies)[0]
        self._projection = np.random.default_rng(0).normal(size=(self.vectorizer.table.height, 128))
        self.text_features = self.encode_text(self.dataset.companies)

    def encode_text(self, table):
        terms = self.vectorizer.transform_companies(table)
        return TextFeatures(normalize_vectors(terms @ self._projection), terms)


class ValuationHarness(SyntheticMarket):
    """Fits the valuation models, and calls `Valuer` as the engine does."""

    def __init__(self, directory, *tables, previous=None, same_text_model=True):
        super().__init__(*tables, vectorizer=previous.vectorizer if previous and same_text_model else None)
        writer = SnapshotWriter(directory)
        canonical_rows = write_catalog(writer, self.dataset)
        self.graph = RelationGraph.open(writer)
        fit_valuation(
            writer,
            self.dataset,
            self.graph,
            self.text_features,
            canonical_rows,
            previous=previous and previous.snapshot,
        )
        self.snapshot = writer.seal()
        self.catalog = Catalog.open(self.snapshot)
        self.valuer = Valuer.from_snapshot(
            self.snapshot,
            lambda task, items: self.worker.estimate_values(items),
            self.text_features.take_rows,
        )

    @cached_property
    def worker(self):
        return HM2Inference(self.snapshot)

    def build_subject(self, company, catalog):
        """Return the subject of `company`: an id, a dict of fields, or a `Company`."""
        if isinstance(company, str):
            row = catalog.find_row(company)
            company, fields = None, catalog.get_fields(row)
        else:
            company = company if isinstance(company, Company) else Company(company)
            row, fields = catalog.find_row(company.id or ""), company.fields
        # A nonzero `feature_index` checks that the valuer reads the right row of the batch.
        batch = self.encode_text(build_company_table([{"id": "other"}, fields]))
        return SimpleNamespace(
            row=row,
            company=company,
            text_features=batch.take_rows([1]),
            features=SimpleNamespace(text_features=batch),
            feature_index=1,
        )

    def compute_result(self, company, *, catalog=None, valuer=None, **options):
        """Return the `ValuationResult` of `company`, which is a subject or an argument of `build_subject`."""
        catalog = catalog or self.catalog
        for name in options.keys() & {"peers", "add_peers", "exclude"}:
            options[name] = [
                catalog.find_row(peer)
                if isinstance(peer, str)
                else SuppliedPeer(self.build_subject(peer, catalog), peer.keys(), f"{name}[{index}]")
                for index, peer in enumerate(options[name])
            ]

        def read_text_features(rows):
            if catalog is self.catalog:
                return self.text_features.take_rows(rows)
            return self.encode_text(catalog.get_table(rows))

        subject = company if isinstance(company, SimpleNamespace) else self.build_subject(company, catalog)
        return (valuer or self.valuer).value_company(
            catalog, subject, ValuationRequest(**options), read_text_features
        )

    def value_company(self, company, **options):
        return Valuation.model_validate(self.compute_result(company, **options))

    def estimate_equity(self, company, **options):
        return self.value_company(company, **options).equity_value.estimate

    def compute_log_width(self, company, **options):
        interval = self.value_company(company, **options).equity_value
        return math.log(interval.high / interval.low)


@pytest.fixture(scope="session")
def generate_tables():
    return generate_market_tables


@pytest.fixture(scope="session")
def make_market():
    return SyntheticMarket


@pytest.fixture(scope="session")
def make_harness(tmp_path_factory):
    return lambda *tables, **options: ValuationHarness(
        tmp_path_factory.mktemp("valuation"), *tables, **options
    )


@pytest.fixture(scope="session")
def tables():
    """The synthetic market, with a unit error, a loss and duplicates. Tests must not modify it."""
    companies, relations, affiliations = generate_market_tables()
    by_id = {company["id"]: company for company in companies}
    by_id["listed-005"]["equity_value"] *= 100  # pence recorded as pounds
    by_id["listed-013"] |= {"ebitda": -1e6, "net_income": -2e6}
    companies += [
        by_id["listed-001"] | {"id": "listed-001-b", "name": "Listed 001 Class B"},
        by_id["listed-001"]
        | {"id": "renamed", "name": "Another name", "website": None, "description": "freight1"},
        by_id["listed-002"] | {"id": "listed-002-b", "equity_value": None},
    ]
    return companies, relations, affiliations


@pytest.fixture(scope="session")
def harness(make_harness, tables):
    return make_harness(*tables)


@pytest.fixture(scope="session")
def held_out_companies():
    """Listed companies from the same distribution that are in no dataset, each with its true value."""
    rng, overrides = Random(99), {"id": None, "as_of": "2022-04-22"}
    companies = [generate_listed_company(rng, index) | overrides for index in range(1000, 1200)]
    return [(company, company.pop("equity_value")) for company in companies]


@pytest.fixture
def inline_company(held_out_companies):
    """A held-out freight company with full statements, in USD."""
    return dict(held_out_companies[1][0])


@pytest.fixture
def make_startup():
    def build_startup(fund="fund-0", date="2015", relations=(), **fields):
        affiliations = [
            {"party": fund, "kind": "investor", "weight": 0.2, "date": date},
            {"party": "person-new", "kind": "person", "role": "Founder"},
        ]
        fields = {"description": generate_description(Random(5), "Software"), "funding_total": 5e6, **fields}
        return Company(fields, list(relations), affiliations)

    return build_startup
