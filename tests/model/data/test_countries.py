import pycountry
import pytest

from peerscope_model.data import countries


def test_every_iso_code_and_display_name_resolves():
    for country in pycountry.countries:
        for text in (
            country.alpha_2,
            country.alpha_3.lower(),
            country.name,
            countries.get_name(country.alpha_2),
        ):
            assert countries.find_code(text) == country.alpha_2, text


@pytest.mark.parametrize(
    ("code", "texts"),
    {
        "US": ["U.S.", "u.s.a.", "United States of America", "the United States", "États-Unis"],
        "GB": ["UK", "England", "Vereinigtes Königreich", "Royaume-Uni"],
        "KR": ["South Korea", "Korea, Republic of", "Korea (South)"],
        "CZ": ["Czech Republic", "Czechia"],
        "TR": ["Turkey", "Türkiye"],
        "CI": ["Cote d'Ivoire", "Ivory Coast"],
        "KN": ["St. Kitts & Nevis"],
        "AT": ["Österreich"],
        "DE": ["Deutschland", "Allemagne", "ドイツ"],
        "BR": ["Brasil"],
        None: ["ROM", "ANT", "Yugoslavia", "Europe", "", "-"],
    }.items(),
)
def test_aliases_and_translations_resolve(code, texts):
    assert [countries.find_code(text) for text in texts] == [code] * len(texts)
