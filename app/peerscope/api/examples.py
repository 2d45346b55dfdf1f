"""Swagger UI's examples, by operation id. Each runs unchanged on the demo; a deletion undoes its write."""

from peerscope.demo import BANK, COMPETITOR, DESCRIPTION, LISTED, PEER, STARTUP, UNRELATED

_NEW_ID = "depotspark"
_COMPANY = {"name": "Depotspark", "description": DESCRIPTION, "country": "DE", "employees": 35}
_RELATION = {
    "relations": [{"source": UNRELATED, "target": COMPETITOR, "type": "customer", "date": "2024-05"}]
}
_AFFILIATION = {
    "affiliations": [{"company": UNRELATED, "party": "Ada Quill", "kind": "person", "role": "adviser"}]
}
_LIST = {
    "name": "Fleet charging",
    "seeds": [STARTUP],
    "verdicts": {COMPETITOR: "approved", UNRELATED: "rejected"},
}
_TEASER = {
    "description": "Cloud payroll and tax filing for small businesses.",
    "currency": "USD",
    "revenue": 400_000_000,
    "ebitda": 70_000_000,
}
CSV_UPLOAD = "name,description,country\nTinwhistle Toys,Makes wind-up tin toys.,DE\n"
_BATCH_ITEMS = [
    {"endpoint": "similar", "body": {"companies": [STARTUP], "k": 3}},
    {"endpoint": "competitors", "body": {"company": LISTED, "k": 3}, "id": "my label"},
]

REQUEST_BODIES: dict[str, dict[str, object]] = {
    "similar": {
        "A stored company, with reasons": {"companies": [STARTUP], "k": 5, "explain": True},
        "A description": {"companies": [{"description": DESCRIPTION}], "k": 5},
        "Several seeds, filtered": {
            "companies": [STARTUP, LISTED],
            "unlike": [UNRELATED],
            "filter": {"country": ["US", "GB"], "employees": {"min": 20}},
            "k": 10,
        },
    },
    "rank": {
        "By similarity": {
            "company": STARTUP,
            "candidates": [UNRELATED, COMPETITOR, LISTED, {"description": DESCRIPTION}],
        },
        "By competition": {
            "company": LISTED,
            "candidates": [BANK, PEER],
            "by": "competition",
            "explain": True,
        },
    },
    "competitors": {
        "A stored company": {"company": STARTUP, "k": 5, "explain": True},
        "Only those not yet known": {"company": LISTED, "include_known": False, "k": 5},
        "A description": {"company": {"description": DESCRIPTION}, "k": 5},
    },
    "valuation": {
        "A listed company": {"company": LISTED},
        "A startup, in euros": {"company": STARTUP, "currency": "EUR"},
        "A teaser": {"company": _TEASER},
        "On peers of your own": {"company": _TEASER, "peers": [LISTED, COMPETITOR]},
    },
    "screen": {
        "By words, largest first": {"terms": {"any": ["payroll", "tax filing"]}, "sort": "-revenue", "k": 5},
        "By a filter": {"filter": {"employees": {"min": 20}}, "fields": ["revenue"], "k": 5},
    },
    "match": {"A list of names": {"rows": [{"name": LISTED}, {"name": "No Such Company Ltd"}]}},
    "segments": {"The market around a company": {"companies": [LISTED], "k": 100}},
    "buyers": {
        "A stored company": {"company": STARTUP, "k": 5},
        "A description": {"company": {"description": DESCRIPTION}, "k": 5},
    },
    "targets": {"A stored company": {"company": LISTED, "k": 5}},
    "gaps": {"Two portfolios": {"current": [LISTED, STARTUP], "target": [LISTED, COMPETITOR]}},
    "changes": {"Since a date": {"since": "2025-01-01", "k": 5}},
    "plan": {
        "One goal": {
            "current": [LISTED],
            "goals": [{"description": DESCRIPTION}],
            "annual_budget": 1e9,
            "years": 2,
        }
    },
    "scenario": {
        "One company falls 20%": {"shocks": [{"company": LISTED, "change": -0.2}], "k": 5, "explain": True},
        "A portfolio, as large companies fall": {
            "shocks": [{"filter": {"employees": {"min": 1000}}, "change": -0.1}],
            "companies": [STARTUP, PEER, BANK],
            "days": 20,
        },
    },
    "batch": {"Two questions": {"requests": _BATCH_ITEMS}},
    "market_map": {"Five companies": {"companies": [STARTUP, COMPETITOR, LISTED, PEER, UNRELATED]}},
    "put_company": {"A new company": _COMPANY},
    "put_companies": {"One company": {"companies": [{"id": f"{_NEW_ID}-2", **_COMPANY}]}},
    "delete_companies": {"The company written above": {"ids": [f"{_NEW_ID}-2"]}},
    "put_relations": {"A customer": _RELATION},
    "delete_relations": {"The link written above": _RELATION},
    "put_affiliations": {"An adviser": _AFFILIATION},
    "delete_affiliations": {"The link written above": _AFFILIATION},
    "put_private_company": {"A company of your pipeline": _COMPANY},
    "put_private_companies": {
        "Revenue from a data room": {"companies": [{"id": PEER, "revenue": 52_000_000}]}
    },
    "delete_private_companies": {"The row written above": {"ids": [PEER]}},
    "put_private_relations": {"A customer": _RELATION},
    "delete_private_relations": {"The link written above": _RELATION},
    "put_private_affiliations": {"An adviser": _AFFILIATION},
    "delete_private_affiliations": {"The link written above": _AFFILIATION},
    "create_list": {"A shortlist": _LIST},
    "prune_snapshots": {"Keep the live one and the one before": {"keep": 2}},
}

PARAMETERS: dict[str, dict[str, object]] = {
    "similar_by_query": {"company": [STARTUP]},
    "competitors_by_query": {"company": STARTUP},
    "valuation_by_query": {"company": LISTED},
    "buyers_by_query": {"company": STARTUP},
    "targets_by_query": {"company": LISTED},
    "changes_by_query": {"since": "2025-01-01"},
    "search_companies": {"q": STARTUP[:4]},
    "get_company": {"id": LISTED},
    "company_history": {"id": LISTED},
    "company_graph": {"id": STARTUP},
    "put_company": {"id": _NEW_ID},
    "delete_company": {"id": _NEW_ID},
    **{f"{verb}_private_company": {"id": _NEW_ID} for verb in ("put", "get", "delete")},
    "import_workspace": {"filename": "toys.csv", "dry_run": True},
    "start_import": {"filename": "toys.csv", "dry_run": True},
}
