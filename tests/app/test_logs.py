import json
import logging

from peerscope.logs import JsonFormatter


def test_exception_is_logged_with_its_type_and_frames_but_not_its_message():
    company = "Project Falcon"
    try:
        float(company)
    except ValueError as error:
        record = logging.makeLogRecord(
            {"msg": "Failed", "levelname": "ERROR", "exc_info": (None, error, None)}
        )
    line = JsonFormatter().format(record)
    assert "Falcon" not in line
    entry = json.loads(line)
    assert entry["error"] == "ValueError" and __file__ in entry["frames"][0]
