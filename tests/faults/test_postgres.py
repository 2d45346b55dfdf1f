"""Crashes and hangs of Postgres, and the crash of one of several replicas that share it."""

from concurrent.futures import ThreadPoolExecutor

from deployment import run_background_load
from servers import Postgres, wait_until

from peerscope import demo


def test_postgres_crash_loses_no_write_and_accepts_no_invalid_key(create_deployment):
    with Postgres() as postgres:
        deployment = create_deployment(database_url=postgres.get_url(), require_keys=True)
        store = deployment.open_store()
        _, secret = store.keys.create_key("writer", ["write"], rate=10**6)
        _, revoked_secret = store.keys.create_key("revoked")
        store.keys.revoke_key("revoked")
        address = deployment.start_command("serve", "--port", 0).wait_for_address()
        client = deployment.create_client(address, secret)
        unauthorized_clients = [
            deployment.create_client(address, key) for key in (None, "psk_unknown", revoked_secret)
        ]
        acknowledged_ids = set()

        def put_company(index):
            response = client.put(f"/companies/new-{index}", json={"name": f"New {index}"})
            if response.is_success:
                acknowledged_ids.add(f"new-{index}")
            else:
                assert response.status_code == 503 and response.headers["Retry-After"], response.text
            return response.is_success

        def get_query_status(query_client):
            return query_client.get("/similar", params={"company": demo.STARTUP}).status_code

        with run_background_load(put_company) as load:
            postgres.stop()
            load.wait_for_requests(20)
            assert not load.results[-1]
            assert set(map(get_query_status, unauthorized_clients)) <= {401, 503}
            postgres.start()
            wait_until(lambda: all(load.results[-10:]), "writes to succeed again")

        assert get_query_status(client) == 200
        assert list(map(get_query_status, unauthorized_clients)) == [401] * 3
        assert len(acknowledged_ids) >= 20
        assert store.read_company_ids(acknowledged_ids) == acknowledged_ids
        assert all(client.get(f"/companies/{company_id}").is_success for company_id in acknowledged_ids)


def test_hung_postgres_gives_503_and_shows_in_readiness(create_deployment):
    with Postgres() as postgres:
        deployment = create_deployment(database_url=postgres.get_url(), database_timeout=2)
        _, secret = deployment.open_store().keys.create_key("writer", ["write"])
        _, client = deployment.start_server()

        def send_request(index):
            match index % 3:
                case 0:
                    return client.put(f"/companies/new-{index}", json={"name": "New"})
                case 1:
                    return client.get("/lists")
            return client.get("/lists", headers={"Authorization": f"Bearer {secret}{index}"})

        def read_store_status():
            return client.get("/readyz").json()["store"]

        with ThreadPoolExecutor(30) as executor:
            # These fill the pool, whose connections stay open during the hang.
            assert {send_request(index).status_code for index in range(3)} == {201, 200, 401}
            postgres.suspend()
            responses = list(executor.map(send_request, range(3, 33)))
        assert {response.status_code for response in responses} == {503}
        assert all(response.headers["Retry-After"] for response in responses)
        assert read_store_status() == "down"
        assert client.get("/similar", params={"company": demo.STARTUP}).is_success

        postgres.resume()
        wait_until(lambda: read_store_status() == "up", "the store")
        assert client.get("/lists", headers={"Authorization": f"Bearer {secret}"}).is_success
        assert send_request(33).status_code == 201


def test_replica_serves_the_writes_of_a_killed_replica(create_deployment, postgres_url, redis_url):
    deployment = create_deployment(database_url=postgres_url, redis_url=redis_url)
    (writer_process, writer), (_, reader) = deployment.start_server(), deployment.start_server()

    def get_similar_ids():
        results = reader.get("/similar", params={"company": demo.STARTUP}).json()["results"]
        return [result["id"] for result in results]

    nearest_id = get_similar_ids()[0]
    writer.put("/companies/new", json={"name": "New"}).raise_for_status()
    writer.delete(f"/companies/{nearest_id}").raise_for_status()
    writer_process.kill()
    wait_until(lambda: nearest_id not in get_similar_ids(), "the deletion to be visible")
    assert reader.get("/companies/new").json()["name"] == "New"
    assert reader.get(f"/companies/{nearest_id}").status_code == 404
