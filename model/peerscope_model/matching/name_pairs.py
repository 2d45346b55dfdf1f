"""Finds the best explanation of a row's names: a company's current name, a former one, or an identifier."""

from peerscope_model.catalog.name_parsing import ParsedName
from peerscope_model.catalog.profiles import Profile
from peerscope_model.matching.name_evidence import NameComparer
from peerscope_model.matching.weights import WEIGHTS, Evidence, compute_log_odds


def compare_all_names(
    query: Profile, stored: Profile, prominence: float, comparer: NameComparer
) -> tuple[Evidence, str]:
    """Return the strongest evidence from any pair of names, and the stored name of that pair."""
    current_name = stored.names[0].text if stored.names else stored.id
    if not query.names:
        is_spelled = not stored.host and any(
            query.domain_label in (name.key, "".join(name.stem_words)) for name in stored.names[:1]
        )
        return ({"domain_is_name": 1} if is_spelled else {}), current_name
    best: Evidence = {"other_name": 1} if stored.names else {}
    best_log_odds, best_name = WEIGHTS["other_name"], current_name
    for query_name in query.names:
        for index, stored_name in enumerate(stored.names):
            if (evidence := comparer.compare_names(query_name, stored_name, stored, prominence)) is None:
                continue
            if index:
                evidence["former_name"] = 1
                evidence.pop("formal_name", None)  # Spin-offs and unrelated companies reuse old names.
                if query_name.stem_words != stored_name.stem_words and "similar_name" in evidence:
                    evidence["inexact_former_name"] = 1
            if (log_odds := compute_log_odds(evidence)) > best_log_odds:
                best, best_log_odds, best_name = evidence, log_odds, stored_name.text
    if "same_name" not in best and (evidence := _compare_name_with_identifiers(query.names[0], stored)):
        evidence["short_name_prominence"] = prominence
        if compute_log_odds(evidence) > best_log_odds:
            return evidence, current_name
    return best, best_name


def _compare_name_with_identifiers(name: ParsedName, stored: Profile) -> Evidence:
    """Return the evidence that `name` is the domain or the ticker of `stored`, as IBM is."""
    evidence: Evidence = {}
    if "&" in name.text and not any("&" in stored_name.text for stored_name in stored.names):
        return evidence  # M&T is not the company at mt.com.
    if stored.domain_label in (name.key, "".join(name.stem_words)) and not stored.path:
        evidence["name_is_domain"] = 1
    if name.key == stored.ticker.replace(".", "") and name.text.startswith(name.key.upper()):
        evidence["name_is_ticker"] = 1
        if name.is_formal and "name_is_domain" not in evidence:
            evidence["formal_name_is_ticker"] = 1
    return evidence
