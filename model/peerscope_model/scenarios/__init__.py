"""Scenarios: how a shock to some companies moves the others, as a self-modeling temporal-causal network."""
