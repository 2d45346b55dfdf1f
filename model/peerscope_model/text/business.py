"""Business vectors: the directions of a text embedding in which competitors agree.

An embedding also encodes style, location and history, which two competitors don't share.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from peerscope_model.text.passages import ENGLISH_TEXT_MODEL

BUSINESS_WIDTH = 128
# For the English text model. `benchmarks.business_projection` fitted it on CrunchBase (June 2013, CC-BY).
PRETRAINED_PATH = Path(__file__).with_name("business_projection.safetensors")


def compute_principal_components(vectors: np.ndarray, width: int) -> np.ndarray:
    """Return a [dimensions, `width`] projection, zero-padded if `vectors` are narrower."""
    components = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))[1][:, ::-1][:, :width]
    return np.pad(components, ((0, 0), (0, width - components.shape[1]))).astype(np.float32)


def select_business_projection(text_model: str | None, centered_vectors: np.ndarray) -> np.ndarray:
    """Return the pretrained projection of `text_model`, or else the principal components of its vectors."""
    if text_model == ENGLISH_TEXT_MODEL:
        return load_file(PRETRAINED_PATH)["projection"].astype(np.float32)
    return compute_principal_components(centered_vectors, BUSINESS_WIDTH)
