"""The outside world's ways in: a chat platform's webhooks and a tenant's API calls."""

import json

from tests.support.unscoped import Client


class Bot:
    """A channel together with its fake platform."""

    def __init__(self, channel, fake, workers):
        self.channel, self.fake, self._workers = channel, fake, workers
        self.path = f"/hooks/{channel.tenant.slug}/{channel.slug}"

    def post_raw(self, body, headers):
        headers = {name: value for name, value in headers.items() if name.lower() != "content-type"}
        return Client().post(self.path, body, content_type="application/json", headers=headers)

    def post(self, payload):
        return self.post_raw(*self.fake.signed(payload))

    def receive(self, text, **details):
        """A message is acknowledged, and no worker has run yet."""
        response = self.post(self.fake.message(text, **details))
        assert response.status_code == 200, response.content

    def say(self, text, **details):
        """A message is dealt with. Returns what the bot sent meanwhile."""
        already = len(self.fake.sent)
        self.receive(text, **details)
        self._workers.run()
        return self.fake.texts()[already:]

    def texts(self, chat=None):
        return self.fake.texts(chat)


class Api:
    def __init__(self, key, workers):
        self.key, self._workers = key, workers

    def request(self, method, path, body=None, **query):
        return Client(raise_request_exception=False).generic(
            method,
            f"/api/v1{path}",
            body if isinstance(body, bytes | str) else "" if body is None else json.dumps(body),
            content_type="application/json",
            headers={"Authorization": f"Bearer {self.key}"},
            query_params=query,
        )

    def get(self, path, **query):
        return self.request("GET", path, **query)

    def post(self, path, body=None):
        return self.request("POST", path, body)

    def say(self, text, chat_id="c1", **fields):
        """Post a message and let the workers answer it. Returns the immediate response's body."""
        response = self.post("/messages", {"chat_id": chat_id, "text": text, **fields})
        assert response.status_code in (200, 202), response.content
        self._workers.run()
        return response.json()

    def launch(self, path, query, **fields):
        """Start or continue a session, let the workers answer, and return the session as it then is."""
        response = self.post(path, {"query": query, **fields})
        assert response.status_code == 201, response.content
        self._workers.run()
        return self.refreshed(response.json()["session"])

    def start(self, query, **fields):
        return self.launch("/sessions", query, **fields)

    def continue_(self, parent, query, **fields):
        return self.launch(f"/sessions/{parent['id']}/continue", query, **fields)

    def refreshed(self, session):
        return self.get(f"/sessions/{session['id']}").json()

    def sessions(self, **query):
        """Oldest first."""
        response = self.get("/sessions", **{"order": "asc", "limit": 100} | query)
        assert response.status_code == 200, response.content
        return response.json()["data"]

    def conversation(self, session):
        response = self.get(f"/sessions/{session['id']}/conversation")
        assert response.status_code == 200, response.content
        return [message["content"] for message in response.json()["data"]]
