import math
import re

from hosting import assert_json

from peerscope.demo import COMPETITOR, DESCRIPTION, LISTED, PEER, STARTUP
from peerscope.services import companies, views
from peerscope_model.retrieval.common_values import CommonValues

COMPANY_URL = f"/companies/{STARTUP}"


def get_graph(api, **parameters):
    return assert_json(api.get(f"{COMPANY_URL}/graph", params=parameters))


def get_company_with_links(api):
    return assert_json(api.get(f"{COMPANY_URL}?links=true"))


def test_map_positions_similar_companies_close_together(api):
    references = [STARTUP, LISTED, COMPETITOR, PEER, {"description": DESCRIPTION}]
    points = assert_json(api.post("/map", json={"companies": references}))["points"]
    assert [point["id"] for point in points] == [*references[:4], None]
    startup, listed, competitor, _, inline = ((point["x"], point["y"]) for point in points)
    assert max(math.dist(startup, competitor), math.dist(startup, inline)) < math.dist(startup, listed)


def test_graph_contains_the_company_links_with_node_names(api, market):
    company, graph = get_company_with_links(api), get_graph(api, limit=1000)
    names = {node["id"]: node["name"] for node in graph["nodes"]}
    party_id = company["affiliations"][0]["party"]
    assert graph["nodes"][0]["id"] == STARTUP and names[COMPETITOR] == "Ampervale"
    assert names[party_id] == market.parties.filter(id=party_id)["name"].item()
    assert len(graph["edges"]) == len(company["relations"]) + len(company["affiliations"])

    truncated_graph = get_graph(api, limit=2)
    assert len({edge["type"] for edge in truncated_graph["edges"]}) == 2
    assert truncated_graph["omitted"] == len(graph["edges"]) - 2
    two_hop_graph = get_graph(api, limit=1000, depth=2)
    endpoints = {edge[endpoint] for edge in two_hop_graph["edges"] for endpoint in ("source", "target")}
    assert endpoints == {node["key"] for node in two_hop_graph["nodes"]}
    assert len(two_hop_graph["nodes"]) > len(graph["nodes"])


def test_hub_links_are_truncated_to_the_strongest_of_each_type(start_replica, monkeypatch):
    api = start_replica()
    company = get_company_with_links(api)
    small_graph, two_hop_graph = get_graph(api, limit=2), get_graph(api, limit=1000, depth=2)
    assert "omitted_links" not in company
    for module in (companies, views):
        monkeypatch.setattr(module, "MAX_LINKS", 2)

    truncated_company = get_company_with_links(api)
    assert len(truncated_company["relations"]) == len(truncated_company["affiliations"]) == 2
    assert truncated_company["omitted_links"] == len(company["relations"] + company["affiliations"]) - 4 > 0
    assert get_graph(api, limit=2) == small_graph
    truncated_graph = get_graph(api, limit=1000, depth=2)
    assert truncated_graph["omitted"] > 0
    assert all(edge in two_hop_graph["edges"] for edge in truncated_graph["edges"])

    assert_json(api.put(COMPANY_URL, json=truncated_company))
    monkeypatch.undo()
    rewritten_company = get_company_with_links(api)
    for table in ("relations", "affiliations"):
        assert sorted(rewritten_company[table], key=repr) == sorted(company[table], key=repr)
    assert api.context.store.read_company(STARTUP).fields.get("attributes", {}).get("omitted_links") is None


def test_second_hop_includes_other_companies_of_a_party(start_replica):
    api = start_replica()
    affiliations = [{"party": "Quill Ventures", "kind": "investor"}]
    portfolio = [{"id": name, "name": name, "affiliations": affiliations} for name in ("a", "b")]
    assert_json(api.post("/companies", json={"companies": portfolio}))
    graph = assert_json(api.get("/companies/a/graph?depth=2"))
    assert [node["id"] for node in graph["nodes"]] == ["a", "Quill Ventures", "b"]
    assert len(graph["edges"]) == 2


def test_second_hop_omits_common_parties(api, market, monkeypatch):
    first_hop = get_graph(api, limit=1000)
    second_hop = get_graph(api, limit=1000, depth=2)
    party_ids = set(market.affiliations["party"])
    monkeypatch.setattr(CommonValues, "party_ids", property(lambda _: party_ids))

    def list_party_edges(graph):
        return [edge for edge in graph["edges"] if edge["target"].startswith("party:")]

    assert len(list_party_edges(second_hop)) > len(list_party_edges(first_hop)) > 0
    assert list_party_edges(get_graph(api, limit=999, depth=2)) == list_party_edges(first_hop)


def test_facets_list_filterable_columns(api, market):
    body = assert_json(api.get("/facets"))
    facets = {facet["column"]: facet for facet in body["facets"]}
    us_count = market.companies.filter(country="US").height
    assert body["companies"] == market.companies.height
    assert {"value": "US", "count": us_count} in facets["country"]["values"]
    assert facets["employees"]["max"] == market.companies["employees"].max()


def test_page_and_swagger_load_only_local_uncached_assets(api):
    assert "default-src 'self'" in api.get("/").headers["content-security-policy"]
    for page_url in ("/", "/docs"):
        asset_urls = re.findall(r'<(?:script|link)[^>]*(?:src|href)="([^"]+)"', api.get(page_url).text)
        assert asset_urls and not any("//" in url for url in asset_urls)
        for response in map(api.get, asset_urls):
            # A cached module from an earlier release would break the page.
            assert (response.status_code, response.headers["cache-control"]) == (200, "no-store")
