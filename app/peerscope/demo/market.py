"""Assemble the demo's companies and links into a dataset, and write it as CSV files."""

from pathlib import Path
from random import Random

import polars as pl

from peerscope.demo.companies import DemoCompany, generate_company, generate_example
from peerscope.demo.examples import EXAMPLE_PROFILES
from peerscope.demo.history import generate_history
from peerscope.demo.links import LinkGenerator
from peerscope.demo.templates import NameGenerator, load_niches
from peerscope_model.data import schema
from peerscope_model.data.dataset import Dataset
from peerscope_model.errors import InvalidInputError

DEFAULT_SIZE = 1500
MIN_SIZE = 8

_COMPANIES_PER_NICHE = 37
_MIN_NICHE_COUNT = 4  # The first four niches hold the example companies.


def generate_dataset(size: int = DEFAULT_SIZE, seed: int = 0) -> Dataset:
    """Generate `size` companies with their links, deterministically for a `seed`."""
    if size < MIN_SIZE:
        raise InvalidInputError(
            f"A demo of {size} companies is too small.", remedy=f"Ask for {MIN_SIZE} or more."
        )
    rng = Random(seed)
    name_generator = NameGenerator(rng)
    link_generator = LinkGenerator(rng, name_generator)
    niches = load_niches()[: max(_MIN_NICHE_COUNT, size // _COMPANIES_PER_NICHE)]
    companies: list[DemoCompany] = []
    for index, niche in enumerate(niches):
        profiles = [profile for profile in EXAMPLE_PROFILES if profile["industry"] == niche.industry]
        members = [generate_example(rng, niche, profile) for profile in profiles]
        niche_size = len(range(index, size, len(niches)))  # A round-robin split of `size`.
        members += [generate_company(rng, name_generator, niche) for _ in range(niche_size - len(members))]
        link_generator.add_niche(members)
        companies += members
    return Dataset.from_tables(
        schema.build_table([company.build_row(rng) for company in companies], schema.COMPANIES),
        schema.build_table(link_generator.relations, schema.RELATIONS),
        schema.build_table(link_generator.affiliations, schema.AFFILIATIONS),
        schema.build_table(link_generator.parties, schema.PARTIES),
        history=generate_history(companies, seed),
    )


def write_dataset(output_directory: Path | str, size: int = DEFAULT_SIZE) -> None:
    """Write a dataset of `size` companies as a data directory of CSV files."""
    dataset, output_directory = generate_dataset(size), Path(output_directory)
    output_directory.mkdir(parents=True, exist_ok=True)
    companies = dataset.companies.with_columns(pl.col("keywords").list.join("|")).drop("attributes")
    companies.write_csv(output_directory / "companies.csv", float_scientific=False)
    dataset.relations.write_csv(output_directory / "relations.csv")
    dataset.affiliations.write_csv(output_directory / "affiliations.csv")
    dataset.parties.drop("attributes").write_csv(output_directory / "parties.csv")
    dataset.history.write_csv(output_directory / "history.csv", float_scientific=False)
