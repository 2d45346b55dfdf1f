"""Outages of Redis and of the worker, under load."""

from deployment import run_background_load
from servers import find_free_port, wait_until

from peerscope import demo


def test_responses_are_equal_with_redis_flushed_hung_or_killed(create_deployment, redis_server, company_ids):
    deployment = create_deployment()
    _, reference_client = deployment.start_server()
    _, cached_client = deployment.start_server(redis_url=redis_server.url)

    def compare_responses(index):
        # Every query is unique, so it misses the in-process cache and reaches Redis. Without `explain`,
        # it would be answered from a precomputed ranking and skip both caches.
        extra_count, company_index = divmod(index, len(company_ids))
        query = {"company": company_ids[company_index], "k": 1 + extra_count, "explain": True}
        actual = cached_client.get("/competitors", params=query).raise_for_status().json()
        assert actual == reference_client.get("/competitors", params=query).json()

    def wait_for_cache(state):
        wait_until(lambda: cached_client.get("/readyz").json()["cache"] == state, f"the cache to be {state}")

    with run_background_load(compare_responses) as load, redis_server.create_client() as redis:
        wait_until(redis.dbsize, "cached responses")
        redis.flushall()
        load.wait_for_requests(20)
        redis_server.suspend()
        wait_for_cache("down")
        load.wait_for_requests(50)  # Redis is still suspended, so none of these waited for it.
        redis_server.resume()
        wait_for_cache("up")
        redis_server.stop()
        wait_for_cache("down")
        load.wait_for_requests(20)
        redis_server.start()
        wait_for_cache("up")
        wait_until(redis.dbsize, "responses to be cached again")


def test_stored_companies_are_served_while_the_worker_is_down(create_deployment, company_ids):
    port = find_free_port()
    deployment = create_deployment(worker_url=f"http://127.0.0.1:{port}")
    worker = deployment.start_command("worker", "--port", port)
    _, client = deployment.start_server()

    def query_stored_company(index):
        path = ("/similar", "/competitors", "/valuation")[index % 3]
        company_id = demo.LISTED if path == "/valuation" else company_ids[index % len(company_ids)]
        client.get(path, params={"company": company_id}).raise_for_status()

    def query_description(k):
        return client.post("/similar", json={"companies": [{"description": demo.DESCRIPTION}], "k": k})

    def get_first_result(k):
        wait_until(lambda: client.get("/readyz").json()["worker"] == "up", "the worker", timeout=600)
        return query_description(k).raise_for_status().json()["results"][0]

    expected_result = get_first_result(1)
    with run_background_load(query_stored_company) as load:
        worker.kill()
        response = query_description(2)
        assert response.status_code == 503
        assert int(response.headers["Retry-After"]) > 0
        client.put("/companies/new", json={"name": "New", "description": "Makes tin toys."})
        assert client.get("/companies/new").json()["name"] == "New"
        load.wait_for_requests(30)
    deployment.start_command("worker", "--port", port)
    assert get_first_result(3) == expected_result
