import pytest

from peerscope_model.catalog import Catalog, write_catalog
from peerscope_model.data import schema
from peerscope_model.data.dataset import Dataset
from peerscope_model.data.records import build_company_table
from peerscope_model.snapshot import SnapshotWriter


@pytest.fixture(scope="session")
def build_catalog(tmp_path_factory):
    def build_catalog(companies, relations=(), affiliations=()):
        dataset = Dataset.from_tables(
            build_company_table(companies),
            schema.build_table(relations, schema.RELATIONS),
            schema.build_table(affiliations, schema.AFFILIATIONS),
        )
        writer = SnapshotWriter(tmp_path_factory.mktemp("catalog"))
        write_catalog(writer, dataset)
        return Catalog.open(writer)

    return build_catalog
