"""Stages two and three of a query: scoring and ordering the retrieved candidates, and explaining results."""
