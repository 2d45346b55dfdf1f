"""Record linkage: resolves the rows of another list to stored companies, each with a probability.

`candidates` retrieves companies by blocking keys. `name_pairs` and `identifier_evidence` compare a row
with each, and `matcher` turns the `weights` of that evidence into probabilities.
"""

from peerscope_model.matching.matcher import Candidate, Matcher, MatchQuery, parse_text_query

__all__ = ["Candidate", "MatchQuery", "Matcher", "parse_text_query"]
