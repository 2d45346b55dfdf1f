import numpy as np
import polars as pl
import pytest

from peerscope import demo
from peerscope_model.errors import InvalidInputError


@pytest.fixture(scope="module")
def default_dataset():
    return demo.generate_dataset()


@pytest.mark.parametrize(("size", "seed"), [(8, 0), (30, 1), (300, 2), (5000, 3)])
def test_every_size_has_unique_companies_and_the_examples(size, seed):
    companies = demo.generate_dataset(size, seed).companies
    assert companies["id"].n_unique() == companies["name"].n_unique() == companies.height == size
    assert set(demo.EXAMPLE_IDS) <= set(companies["id"])
    assert companies["website"].str.ends_with(".example").all()


def test_small_dataset_has_fewer_niches_of_the_usual_size(default_dataset):
    niche_sizes = demo.generate_dataset(300).companies["industry"].value_counts()
    assert niche_sizes.height < 10 < 36 < default_dataset.companies["industry"].n_unique()
    assert niche_sizes["count"].min() >= 30


def test_dataset_is_determined_by_the_seed():
    first, same_seed, other_seed = (
        demo.generate_dataset(100),
        demo.generate_dataset(100),
        demo.generate_dataset(100, seed=1),
    )
    assert first.companies.equals(same_seed.companies)
    assert first.affiliations.equals(same_seed.affiliations)
    assert not first.companies.equals(other_seed.companies)


def test_financials_are_consistent(default_dataset):
    listed = default_dataset.companies.drop_nulls("enterprise_value")
    assert listed.height > 300
    assert (listed["enterprise_value"] == listed["equity_value"] + listed["debt"] - listed["cash"]).all()
    assert default_dataset.companies["equity_value"].min() > 0
    assert set(default_dataset.companies["value_basis"].drop_nulls()) == {"market", "round", "deal"}
    assert default_dataset.companies.filter(industry="Regional banks")["ebitda"].is_null().all()


def test_profitable_sectors_have_plausible_multiples(default_dataset):
    listed = default_dataset.companies.filter(pl.col("ebitda") > 0)
    medians = listed.group_by("sector").agg((pl.col("enterprise_value") / pl.col("ebitda")).median())
    assert medians["enterprise_value"].is_between(6, 25).all()


def test_acquired_company_has_one_acquirer_on_its_deal_date(default_dataset):
    deals = default_dataset.relations.filter(type="acquisition").select(id="target", as_of="date").sort("id")
    assert deals.height > 50
    assert deals.equals(default_dataset.companies.filter(status="acquired").select("id", "as_of"))


def test_serial_buyers_make_most_acquisitions(default_dataset):
    deal_counts = default_dataset.relations.filter(type="acquisition")["source"].value_counts()["count"]
    assert deal_counts.filter(deal_counts > 1).sum() > deal_counts.sum() / 2
    assert (deal_counts == 1).sum() > 20


def test_history_ends_with_the_current_figures_of_listed_companies(default_dataset):
    history, listed = default_dataset.history, default_dataset.companies.filter(ownership="public")
    columns = [column for column in history.columns if column not in ("share_price", "employees")]
    assert (
        history.unique("id", keep="last", maintain_order=True).select(columns).equals(listed.select(columns))
    )
    assert history.select("id", "as_of").is_unique().all()
    assert (history["financials_as_of"] < history["as_of"]).all()
    assert history.filter(id=demo.LISTED)["equity_value"].count() == 36


def test_share_prices_are_correlated_within_an_industry(default_dataset):
    prices = default_dataset.history.drop_nulls("share_price")["share_price"].to_numpy()
    industries = default_dataset.companies.filter(ownership="public")["industry"].to_numpy()
    correlations = np.corrcoef(np.diff(np.log(prices.reshape(len(industries), -1))))
    np.fill_diagonal(correlations, np.nan)
    same_industry_mask = industries[:, None] == industries
    assert np.nanmean(correlations[same_industry_mask]) > 0.4 > 0.2 > correlations[~same_industry_mask].mean()


def test_every_affiliation_is_dated_and_names_a_party(default_dataset):
    assert set(default_dataset.affiliations["party"]) <= set(default_dataset.parties["id"])
    assert default_dataset.parties["id"].is_unique().all()
    assert (
        default_dataset.affiliations["date"].null_count()
        == default_dataset.relations["date"].null_count()
        == 0
    )


def test_written_directory_matches_the_dataset(tmp_path):
    demo.write_dataset(tmp_path / "demo", size=60)
    dataset = demo.generate_dataset(60)
    written = pl.read_csv(tmp_path / "demo" / "companies.csv")
    assert written["keywords"].str.split("|").equals(dataset.companies["keywords"])
    assert written["equity_value"].to_list() == dataset.companies["equity_value"].to_list()
    assert pl.read_csv(tmp_path / "demo" / "relations.csv").height == dataset.relations.height
    assert pl.read_csv(tmp_path / "demo" / "history.csv").height == dataset.history.height


def test_size_below_the_minimum_is_rejected():
    with pytest.raises(InvalidInputError, match="8 or more"):
        demo.generate_dataset(3)
