"""Market segmentation: `clustering` groups companies by their text, and `labels` names the groups."""

from peerscope_model.segments.segmentation import Segment, segment_companies

__all__ = ["Segment", "segment_companies"]
