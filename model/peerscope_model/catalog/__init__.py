"""Company lookup over a snapshot and later writes: ids, names, duplicates, links, filters and summaries.

`base` reads the snapshot, `overlay` holds the writes made since, and `Catalog` combines the two.
"""

from peerscope_model.catalog.base import write_catalog
from peerscope_model.catalog.catalog import Catalog
from peerscope_model.catalog.duplicates import find_canonical_rows
from peerscope_model.catalog.filters import Selection, is_closed

__all__ = ["Catalog", "Selection", "find_canonical_rows", "is_closed", "write_catalog"]
