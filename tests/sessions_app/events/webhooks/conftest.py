import pytest

from tests.fakes.receiver import FakeReceiver

TOKEN = "t0ken-in-the-url"


class Endpoint:
    """A webhook as its tenant sees it."""

    def __init__(self, api, workers, url, **fields):
        response = api.post("/webhooks", {"url": url, **fields})
        assert response.status_code == 201, response.content
        self._api, self._workers = api, workers
        self.id, self.secret = response.json()["id"], response.json()["secret"]
        self.path = f"/webhooks/{self.id}"

    def get(self):
        return self._api.get(self.path).json()

    def post(self, action, body=None):
        response = self._api.post(f"{self.path}/{action}", body)
        self._workers.run()
        return response

    def queue_test(self):
        return self._api.post(f"{self.path}/test").json()

    def test(self):
        return self.post("test").json()

    def sends(self, **query):
        return self._api.get(f"{self.path}/sends", order="asc", **query).json()["data"]

    def attempts(self, **query):
        return self._api.get(f"{self.path}/attempts", order="asc", **query).json()["data"]


@pytest.fixture
def receiver(workers):
    with FakeReceiver() as fake:
        yield fake


@pytest.fixture
def make_endpoint(api, workers, receiver):
    return lambda url=f"{receiver.url}/in/{TOKEN}?key={TOKEN}", owner=api, **fields: Endpoint(
        owner, workers, url, **fields
    )


@pytest.fixture
def endpoint(make_endpoint):
    return make_endpoint()
