"""Generated requests and extreme numbers never cause a server error."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from peerscope.demo import LISTED, STARTUP
from peerscope_client.schemas.valuation import ValuationAnswer
from peerscope_model.data.schema import MONEY_COLUMNS

CHECKS = (
    *("not_a_server_error", "no_batch_item_is_a_server_error", "written_state_is_readable"),
    *("status_code_conformance", "content_type_conformance", "response_schema_conformance"),
)


def test_fuzzed_requests_cause_no_server_error_or_schema_violation(start_replica, tmp_path):
    """FUZZ_EXAMPLES sets the number of requests per operation, and FUZZ_SEED their seed."""
    api = start_replica(run_jobs=False)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.base_url}/openapi.json"]
    command += [
        "--checks",
        ",".join(CHECKS),
        "--phases",
        "fuzzing",
        "--seed",
        os.environ.get("FUZZ_SEED", "1"),
    ]
    command += ["--max-examples", os.environ.get("FUZZ_EXAMPLES", "4"), "--request-timeout", "120"]
    command += ["--suppress-health-check", "all", "--no-shrink", "--continue-on-failure"]
    hooks_path = Path(__file__).with_name("fuzz_hooks.py")
    environment = os.environ | {"SCHEMATHESIS_HOOKS": str(hooks_path), "no_proxy": "*"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    request_counts = re.findall(r"_count\{.*", api.get("/metrics").text)
    print(result.stdout, *request_counts, sep="\n")
    assert result.returncode == 0, result.stdout + result.stderr
    assert not [
        line for line in request_counts if 'status="500"' in line
    ]  # Includes the hooks' own requests.
    assert any('route="/lists/{id}",status="200"' in line for line in request_counts)


@pytest.mark.parametrize("number", [5e-324, -5e-324, sys.float_info.max, -sys.float_info.max, 2**64])
def test_extreme_figure_gives_a_valuation_or_a_422(api, number):
    companies = [
        {"id": company_id, column: number}
        for column in (*MONEY_COLUMNS, "revenue_growth", "employees", "founded_year")
        for company_id in (LISTED, STARTUP)
    ]
    response = api.post(
        "/batch", json=[{"endpoint": "valuation", "body": {"company": item}} for item in companies]
    )
    for company, line in zip(companies, map(json.loads, response.iter_lines()), strict=True):
        assert line["status"] in (200, 422), company
        if line["status"] == 200:  # An infinite or NaN result is encoded as null, which the schema rejects.
            ValuationAnswer.model_validate(line["body"])
