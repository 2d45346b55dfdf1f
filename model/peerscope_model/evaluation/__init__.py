"""Accuracy metrics for Peerscope and the baseline methods, on labels that no build has seen."""
