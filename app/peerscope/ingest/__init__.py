"""Parse users' files and JSON objects into the tables of `peerscope_model.data.schema`.

A file passes through these modules, in order:

1. `loader` drives an import, and `discovery` selects its files and sheets.
2. `readers` and `table_detection` read each one as a `RawTable` of text.
3. `column_mapping` assigns each column a target field, from `headers` and the user's `overrides`.
4. `companies`, `links`, `history` and `exchange_rates` parse the mapped columns, through `validation`
   and the cell parsers (`text`, `numbers`, `units`, `dates`, `locations`, `people`).
5. `securities`, `panels`, `periods`, `currency_evidence` and `plausibility` check a table's columns
   against each other, and `refresh` checks the result against the stored companies.

`inline` applies the same cell parsers to one JSON object. This package never writes to the store.
"""

from peerscope.ingest.company_list import read_company_list
from peerscope.ingest.currencies import describe_missing_rates
from peerscope.ingest.inline import parse_affiliation, parse_company, parse_relation
from peerscope.ingest.loader import ParsedImport, read_paths
from peerscope.ingest.overrides import parse_mapping
from peerscope.ingest.refresh import STORED_COLUMNS, reconcile_import
from peerscope.ingest.report import ParseReport

__all__ = [
    "STORED_COLUMNS",
    "ParseReport",
    "ParsedImport",
    "describe_missing_rates",
    "parse_affiliation",
    "parse_company",
    "parse_mapping",
    "parse_relation",
    "read_company_list",
    "read_paths",
    "reconcile_import",
]
