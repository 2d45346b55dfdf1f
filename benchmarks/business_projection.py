"""Fits a business projection to a snapshot's peer links.

Usage: python -m benchmarks.business_projection SNAPSHOT_DIRECTORY OUTPUT.safetensors
"""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy import sparse

from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.retrieval.features import NUMERIC_FEATURE_COLUMNS, CompanyFeatures
from peerscope_model.snapshot import Snapshot
from peerscope_model.text.business import BUSINESS_WIDTH

COVARIANCE_SHRINKAGE = 0.3


def fit_business_projection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the [dimensions, BUSINESS_WIDTH] canonical directions of the pairs of centered unit vectors.

    It whitens the differences within pairs, then weights each direction by the pairs' correlation in it.
    """
    differences = first - second
    variances, axes = np.linalg.eigh(differences.T @ differences / len(first))
    whitening = axes / np.sqrt(variances + COVARIANCE_SHRINKAGE * variances.mean())
    covariance = (first @ whitening).T @ (second @ whitening) / len(first)
    covariances, directions = np.linalg.eigh((covariance + covariance.T) / 2)
    covariances = covariances.clip(0)
    projection = whitening @ (directions * np.sqrt(covariances / (1 + covariances)))
    return projection[:, ::-1][:, :BUSINESS_WIDTH].astype(np.float32)


def main() -> None:
    snapshot_directory, output_path = map(Path, sys.argv[1:])
    features = CompanyFeatures.from_snapshot(Snapshot.open(snapshot_directory))
    pairs = np.stack(sparse.triu(features.peers).nonzero())
    has_description = features.numeric_features[:, NUMERIC_FEATURE_COLUMNS["words"]] > 0
    first, second = normalize_vectors(features.text_vectors[pairs[:, has_description[pairs].all(axis=0)]])
    projection = np.ascontiguousarray(fit_business_projection(first, second), np.float16)
    save_file({"projection": projection}, output_path)


if __name__ == "__main__":
    main()
