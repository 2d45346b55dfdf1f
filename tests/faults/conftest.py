import pytest
from deployment import Deployment
from servers import find_free_port


@pytest.fixture
def create_deployment(tmp_path, market, snapshot):
    """A factory of deployments that have `market` imported and `snapshot` live."""
    deployments = []

    def create_deployment(**settings):
        # No worker runs unless the test asks for one: it would spend seconds importing torch.
        settings.setdefault("worker_url", f"http://127.0.0.1:{find_free_port()}")
        deployments.append(Deployment(tmp_path, **settings))
        return deployments[-1].populate_store(market, snapshot)

    yield create_deployment
    for deployment in deployments:
        deployment.close()


@pytest.fixture
def company_ids(market):
    return market.companies["id"].to_list()
