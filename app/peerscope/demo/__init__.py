"""Generate a sample dataset. Every company, person and figure in it is fictional.

The same size and seed always give the same dataset, so the order of random draws must not change.
"""

from peerscope.demo.examples import (
    BANK,
    COMPETITOR,
    DESCRIPTION,
    EXAMPLE_IDS,
    LISTED,
    PEER,
    STARTUP,
    UNRELATED,
)

# Lazy, so that importing the example ids does not load Polars.
lazy from peerscope.demo.market import generate_dataset, write_dataset

__all__ = [
    "BANK",
    "COMPETITOR",
    "DESCRIPTION",
    "EXAMPLE_IDS",
    "LISTED",
    "PEER",
    "STARTUP",
    "UNRELATED",
    "generate_dataset",
    "write_dataset",
]
