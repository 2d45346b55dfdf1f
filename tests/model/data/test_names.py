import pytest

from peerscope_model.data import names


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Nestlé S.A.", "NESTLE"),
        ("Ørsted A/S", "orsted"),
        ("The Coca-Cola Company", "coca cola"),
        ("Johnson & Johnson", "Johnson and Johnson"),
        ("Müller Pumpen GmbH & Co. KG", "Muller Pumpen"),
        ("Wal-Mart", "Walmart Inc."),
        ("McDonald’s Corp", "McDonalds"),
        ("Harbell Inc. (Class B)", "Harbell"),
        ("Harbell Inc. Class A Common Stock", "Harbell"),
        ("Kitsune Ltd American Depositary Shares each representing 8 shares", "Kitsune"),
        ("Volvo AB B", "Volvo"),
        ("Arvali Private Limited", "Arvali Pvt. Ltd."),
        ("Ｏｒｖａｎｅ™", "Orvane"),
    ],
)
def test_name_variants_have_equal_keys(first, second):
    assert names.build_name_key(first) == names.build_name_key(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Plan A", "Plan B"),
        ("Orvane", "Orvane Systems"),
        ("Google", "Google+"),
        ("The Limited", "The Company"),
        ("トヨタ", "ホンダ"),
        ("ガス", "カス"),
        ("!!!", "???"),
    ],
)
def test_different_names_have_different_keys(first, second):
    assert names.build_name_key(first) != names.build_name_key(second)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("HTTPS://WWW.Acme.example/", ("acme.example", "")),
        ("acme.example:8080/en-us/index.html?ref=1#top", ("acme.example", "")),
        ("http://market.example/acme/", ("market.example", "/acme")),
        ("www.co.uk", ("co.uk", "")),
        ("Acme Inc.", ("", "")),
        ("3.14", ("", "")),
        (None, ("", "")),
    ],
)
def test_parse_website_returns_host_and_path(url, expected):
    assert names.parse_website(url) == expected


def test_site_key_keeps_path_only_on_profile_hosts():
    assert names.build_site_key("https://www.facebook.com/acme") == "facebook.com/acme"
    assert names.build_site_key("https://acme.example/about") == "acme.example"


def test_ticker_and_exchange_variants_have_equal_keys():
    assert {names.build_ticker_key(text) for text in ("NYSE:BRK.B", "$brk-b", "BRK/B", "brk b")} == {"brk.b"}
    assert names.build_exchange_key("NasdaqGS:ORVA") == names.build_exchange_key("NASDAQ: ORVA") != ""
