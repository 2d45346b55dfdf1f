"""The relation graph, and the pruned and reweighted projections of it that the models read."""
