"""Stage one of a query: company features, the indexes over them, and candidate retrieval."""
