import pytest

from peerscope.ingest import parse_mapping, read_paths
from peerscope_model.data.records import iter_company_fields


class ImportResult:
    """The result of `read_paths`, in forms that are convenient to compare."""

    def __init__(self, paths, *options, known_ids=()):
        self.parsed = read_paths(paths, mapping=parse_mapping(options), known_ids=known_ids)
        self.report_text = "\n".join(self.parsed.report.format_lines())
        self.rows = [] if self.parsed.companies is None else list(iter_company_fields(self.parsed.companies))

    def __getitem__(self, name):
        """Return each company's value of the column or attribute `name`."""
        return [row.get(name, row.get("attributes", {}).get(name)) for row in self.rows]

    def list_links(self, table_kind, *columns):
        return sorted(getattr(self.parsed, table_kind).select(columns).rows())


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def parse_paths():
    return ImportResult


@pytest.fixture
def parse_content(write_file):
    """Return a function that writes `content` to a file and parses it with the `--map` `options`."""
    return lambda content, *options, name="export.csv": ImportResult([write_file(name, content)], *options)
