"""Schemathesis hooks that make generated requests reach the handlers and the stored state.

A random name is a 404 and a random body a 422, so most requests get valid names and extreme numbers.
"""

import json
import random
import sys
from collections import defaultdict
from urllib.parse import quote

import httpx
import schemathesis

from peerscope.api.examples import PARAMETERS, REQUEST_BODIES
from peerscope.demo import BANK, COMPETITOR, DESCRIPTION, LISTED, PEER, STARTUP, UNRELATED
from peerscope.services.query_types import QUERY_TYPES
from peerscope_model.data.schema import MONEY_COLUMNS

STORED_IDS = [STARTUP, COMPETITOR, LISTED, PEER, BANK, UNRELATED]
MAGNITUDES = [
    0,
    5e-324,
    1e-300,
    1e-45,
    1e-9,
    1,
    3e6,
    2e9,
    9e12,
    2**31,
    2**63,
    2**64,
    4e38,
    1e160,
    sys.float_info.max,
]
EXTREME_NUMBERS = [*MAGNITUDES, *(-magnitude for magnitude in MAGNITUDES), 1 - 1e-16, 1e-16 - 1, 10**400]
# A company's figures are range-checked, so these are the likelier to reach a model or the store.
SMALL_NUMBERS = [number for number in EXTREME_NUMBERS if -1 < number < 1e13]
NUMBER_COLUMNS = [*MONEY_COLUMNS, "revenue_growth", "employees", "founded_year", "custom_score"]
ID_FIELDS = {"id", "exclude", "seeds", "source", "ids", "successors"}
COMPANY_FIELDS = {"company", "companies", "unlike", "candidates", "peers", "add_peers", "current", "target"}
VALID_VALUES = {
    **dict.fromkeys(
        ("as_of", "financials_as_of", "date", "since"), ("0001", "1990", "2021-06", "2024-02-29", "9999")
    ),
    "country": ["US", "Japan"],
    "currency": ["USD", "EUR", "JPY", "TWD"],
    "value_basis": ["market", "round", "deal"],
    "sort": ["-revenue", "custom_score", "name"],
    "fields": NUMBER_COLUMNS,
    "cursor": [None],
}
COMPANY_READS = ("/companies/{}?links=true", "/similar?company={}&explain=true", "/valuation?company={}")

written_ids, edited_operations = [], set()
query_bodies = defaultdict(list)  # By endpoint, for the items of `/batch`.
http = httpx.Client(timeout=300, trust_env=False)


class CaseEditor:
    """Edits one case. It is seeded by the case, so a run is repeatable."""

    def __init__(self, case):
        self.random = random.Random(ascii((case.path, case.body, case.query, case.path_parameters)))
        self.choose = self.random.choice
        self.new_id = f"fuzz-{self.random.randrange(20)}"
        self.is_first = case.operation.label not in edited_operations
        self.field_count = 0 if self.is_first else self.choose([1, 1, 2, 3])
        self.accepts_objects = case.method == "POST" and case.path[1:] in QUERY_TYPES

    def choose_id(self):
        return self.choose(self.choose([STORED_IDS, written_ids[-5:] or STORED_IDS]))

    def generate_figures(self):
        numbers = self.choose([SMALL_NUMBERS, SMALL_NUMBERS, EXTREME_NUMBERS])
        columns = self.random.sample(NUMBER_COLUMNS, self.choose([1, 1, 2, 4]))
        return {column: self.choose(numbers) for column in columns}

    def generate_company(self, company_id=None):
        company = {
            "name": "Fuzz",
            "description": DESCRIPTION,
            "currency": "USD",
            "revenue": 4e7,
            "equity_value": 2e8,
        }
        return company | {"id": company_id} | self.generate_figures()

    def generate_filter(self):
        column, number = self.choose(NUMBER_COLUMNS[:-1]), self.choose(EXTREME_NUMBERS)
        conditions = [{"country": ["US"]}, {"status": "closed"}, {"sector": ["none"]}, {"sector": [number]}]
        return self.choose(
            [*conditions, *({column: value} for value in ([number], {"min": number}, {"max": number}))]
        )

    def edit_value(self, value, field=None):
        if field == "filter":
            return self.generate_filter()
        if field == "verdicts":
            return {self.choose_id(): "approved"}
        if isinstance(value, list):
            return [self.edit_value(item, field) for item in value[:3]]
        if field in COMPANY_FIELDS and self.accepts_objects and self.random.random() < 0.4:
            return self.choose([self.generate_company(), {"id": self.choose_id()} | self.generate_figures()])
        if field in COMPANY_FIELDS | ID_FIELDS and value is not None:
            return self.choose_id()
        if isinstance(value, dict):
            return {key: self.edit_value(item, key) for key, item in value.items()}
        if field in VALID_VALUES and value is not None:
            return self.choose(VALID_VALUES[field])
        if type(value) is float and self.random.random() < 0.6:
            return self.choose(EXTREME_NUMBERS)
        return value

    def merge_example(self, example, generated):
        """Return `example` with a few generated fields. With many, one would nearly always be invalid."""
        return example | dict(
            self.random.sample(list(generated.items()), min(self.field_count, len(generated)))
        )

    def edit_body(self, case, operation_id):
        if case.path.endswith("/companies/{id}"):
            return self.generate_company()
        if case.path.endswith("/companies"):
            return {"companies": [self.generate_company(self.new_id)]}
        if case.path.endswith("/companies/delete"):
            return {"ids": [self.new_id]}
        if case.path == "/batch":
            items = [{"endpoint": name, "body": self.choose(bodies)} for name, bodies in query_bodies.items()]
            return {"requests": self.random.sample(items, min(3, len(items)))}
        example = self.choose(list(REQUEST_BODIES.get(operation_id, {}).values()) or [{}])
        body = self.edit_value(self.merge_example(example, case.body))
        if case.path in ("/lists", "/lists/{id}"):
            body |= {"name": "Fuzz", "filter": self.generate_filter()}
        if self.accepts_objects:
            query_bodies[case.path[1:]].append(body)
        return body

    def edit_case(self, case):
        operation_id = case.operation.definition.raw["operationId"]
        case.headers = {}
        if isinstance(case.body, dict):
            case.body = self.edit_body(case, operation_id)
        if case.query and case.method == "GET":
            query = self.edit_value(self.merge_example(PARAMETERS.get(operation_id, {}), case.query))
            case.query = query | ({"filter": json.dumps(query["filter"])} if "filter" in query else {})
        if case.path.endswith("/import"):
            company = self.generate_company(self.new_id)
            case.query, case.media_type = {"filename": "fuzz.csv", "force": True}, "text/csv"
            case.body = f"{','.join(company)}\n{','.join(map(str, company.values()))}\n"
        self.create_resource(case)

    def create_resource(self, case):
        """Store what the case reads, replaces or deletes. The companies of the snapshot stay unchanged."""
        if case.path.startswith("/lists/"):
            created = send_request(case, "POST", "/lists", {"name": "Fuzz", "seeds": [STARTUP]})
            case.path_parameters = self.edit_value(dict(case.path_parameters)) | {"id": created.json()["id"]}
        elif case.path.endswith("/companies/delete"):
            send_request(case, "PUT", case.path.replace("delete", self.new_id), self.generate_company())
        elif case.path.endswith("/delete") and isinstance(case.body, dict):
            send_request(case, "POST", case.path.removesuffix("/delete"), case.body)
        elif case.method == "GET" and case.path.startswith("/companies/"):
            case.path_parameters = {"id": self.choose_id()}
        elif "/companies/{id}" in case.path:
            case.path_parameters = {"id": self.new_id}
            if case.method != "PUT":
                send_request(case, "PUT", case.path.format(id=self.new_id), self.generate_company())


def send_request(case, method, path, body=None):
    url = case.operation.schema.get_base_url().rstrip("/") + path
    return http.request(method, url, content=None if body is None else json.dumps(body, default=repr))


@schemathesis.hook
def before_call(context, case, kwargs):
    editor = CaseEditor(case)
    if editor.is_first or editor.random.random() < 0.8:
        edited_operations.add(case.operation.label)
        editor.edit_case(case)


@schemathesis.hook
def after_call(context, case, response):
    """Forget deleted companies, whose ids would only cause 404s."""
    if case.method == "DELETE" or case.path.endswith("/companies/delete"):
        written_ids[:] = [
            company_id
            for company_id in written_ids[-5:]
            if send_request(case, "GET", f"/companies/{quote(company_id, safe='')}").is_success
        ]


@schemathesis.check
def no_batch_item_is_a_server_error(context, response, case):
    if case.path == "/batch" and response.status_code == 200:
        assert all(json.loads(line)["status"] < 500 for line in response.content.splitlines())


@schemathesis.check
def written_state_is_readable(context, response, case):
    """After each successful write, read what it stored through the endpoints that depend on it."""
    paths = []
    if response.status_code not in (200, 201) or case.method not in ("POST", "PUT"):
        return
    if case.path.startswith("/lists"):
        list_id = response.json()["id"]
        paths = ["/lists?k=5", f"/lists/{list_id}", f"/changes?since=2020&list={list_id}"]
    elif case.path.endswith(("/companies", "/companies/{id}")):
        company_id = response.json()["id"] if case.method == "PUT" else str(case.body["companies"][0]["id"])
        written_ids.append(company_id)
        templates = [*COMPANY_READS, f"/valuation?company={LISTED}&peers={{}}&peers={PEER}", "/facets"]
        paths = [template.format(quote(company_id, safe="")) for template in templates]
    for path in paths:
        read_response = send_request(case, "GET", path)
        assert read_response.status_code < 500, f"GET {path}: {read_response.text}"
