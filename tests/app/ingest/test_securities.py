import pytest

HEADER = "Symbol,Name,Market Cap\nALDR,Alder Bancorp Inc. Common Stock,9e8\n"


@pytest.mark.parametrize(
    "row",
    [
        "ALDRP,Alder Bancorp Inc. 7.00% Fixed-to-Floating Rate Preferred Stock",
        "BIRO,Birch Financial Depositary Shares each 1/40th of Series B Preferred Stock",
        "BIRZ,Birch Financial 5.5% Senior Notes due 2031",
        "BIRL,BIRCH FINL PFD SER C",
        "CDRW,Cedar Acquisition Corp II Warrant",
        "CDRU,Cedar Acquisition Corp. - Units",
        "CDRR,Cedar Acquisition Corp Rights",
        "ALDX,Alder Bancorp Pref",
        "ALDR-PK,Alder Bancorp Inc.",
        "ALDR.WS,Alder Bancorp",
        "ALDRW,Alder Bancorp",
        "DOVE,Dovetail Small-Cap ETF",
    ],
)
def test_other_security_type_is_reported_and_not_imported(parse_content, row):
    result, ticker = parse_content(f"{HEADER}{row},2e7\n"), row.partition(",")[0]
    assert result["id"] == ["ALDR"]
    assert f"other security types, which are not common stock: '{ticker}'" in result.report_text
    assert parse_content(f"{HEADER}{row},2e7\n", "securities=all")["id"] == ["ALDR", ticker]


@pytest.mark.parametrize(
    "row",
    [
        "PREB,Preferred Bank",
        "DGRT,Digital Rights",
        "STKN,Sticky Notes Inc.",
        "PURE,100% Pure Waters",
        "ELMP,Elmstead Pipeline L.P. Common Units",
        "FIRH,Firwood Holding L.P. Units",
        "BNCO,Banco Girassol American Depositary Shares (each representing 1 Preferred Share)",
        "HAZ3,Hazel AG Vz",
        "ALDR.B,Alder Bancorp Inc. Class B Common Stock",
        "ALDRW,Aldrow Foods",
    ],
)
def test_common_equity_with_a_similar_name_is_imported(parse_content, row):
    assert len(parse_content(f"{HEADER}{row},2e7\n").rows) == 2


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Security Type", ("Common Stock", "Preferred Stock", "ADR"), ["A", "C"]),
        ("quoteType", ("EQUITY", "ETF", "MUTUALFUND"), ["A"]),
        ("ETF", ("N", "Y", "N"), ["A", "C"]),
        ("Type", ("Prospect", "Fund", "Customer"), ["A", "B", "C"]),
    ],
)
def test_column_of_security_types_selects_the_rows(parse_content, header, cells, expected):
    rows = (f"{name},{cell}" for name, cell in zip("ABC", cells, strict=True))
    assert parse_content("\n".join([f"Company,{header}", *rows]))["name"] == expected


def test_exported_table_keeps_every_row(parse_content):
    assert parse_content("id,name\nA,Alder Inc. 5% Notes due 2030\n")["id"] == ["A"]
