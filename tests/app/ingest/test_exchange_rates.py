import pytest

from peerscope_model.errors import InvalidInputError


@pytest.mark.parametrize("name", ["exchange_rates.csv", "fx.csv"])
@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("currency,base,date,rate\nTWD,USD,2025-06-30,32\nUSD,USD,2025-06-30,1\n", []),
        ("Date,From,To,Exchange Rate\n30 Jun 2025,usd,NT$,32\n", []),
        ("Pair,Date,Close\nUSD/TWD,2025-06-30,32\n", []),
        ("Symbol,Date,Close\nUSDTWD=X,2025-06-30,32\n", []),
        ("Currency,Date,Units per USD,USD per unit\nTWD,2025-06-30,32,0.03125\n", []),
        ("Currency,Date,USD per unit\nTWD,2025-06-30,0.03125\n", []),
        ("currency,date,rate_to_usd\nTWD,2025-06-30,0.03125\n", []),
        ("Date,TWD per USD,USD/VND\n2025-06-30,32,N/A\n", []),
        ("Date,Base,TWD\n2025-06-30,USD,32\n", []),
        ("Date,TWD\n2025-06-30,32\n", ["base=USD"]),
        ("Currency;Rate\nTWD;32,0\n", ["base=USD", "date=2025-06-30"]),
    ],
)
def test_rate_layouts(parse_content, content, options, name):
    assert parse_content(content, *options, name=name).parsed.exchange_rates.rows() in (
        [("TWD", "USD", "2025-06-30", 32)],
        [("USD", "TWD", "2025-06-30", 1 / 32)],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("currency,date,rate\nTWD,2025-06-30,32\n", "direction of the rates is ambiguous"),
        ("currency,date,USD\nTWD,2025-06-30,32\n", "direction of the rates is ambiguous"),
        ("currency,date,USD rate\nTWD,2025-06-30,32\n", "direction of the rates is ambiguous"),
        ("date,TWD,VND\n2025-06-30,32,26000\n", "direction of the rates is ambiguous"),
        ("pair,date,rate\nTWD/USD,2025-06-30,32\n", "1 TWD would be worth 32 USD"),
        ("currency,base,date,rate\nEUR,USD,2025-06-30,1.17\n", "the reference rate is 0.85"),
        ("currency,base,date,rate\nUSD,JPY,2025-06-30,0.69\n", "the reference rate is 0.0069"),
        ("currency,base,date,rate\nTWD,USD,2025,32\nTWD,USD,2025,33\n", "both 32 and 33 TWD"),
        ("currency,base,date,rate\nTWX,USD,2025,32\n", "'TWX' is not a known currency"),
    ],
)
def test_invalid_rates_are_rejected(parse_content, content, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_content(content, name="exchange_rates.csv")
