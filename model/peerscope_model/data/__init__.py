"""Domain data: table schemas, datasets and records, and normalization of money, countries and names."""
