import pytest


class Loop:
    """The calls of a team's own agent."""

    def __init__(self, api, workers):
        self.api, self._workers = api, workers

    @property
    def requests(self):
        events = self.api.events(type="turn.requested")
        return [event["data"] | {"session_id": event["session_id"]} for event in events]

    @property
    def turn_id(self):
        return self.requests[-1]["turn_id"]

    def resolve(self, sender=None, **origin):
        origin = {"platform": "discord", "chat_id": "7"} | origin
        response = self.api.post("/sessions/resolve", {"origin": origin, "sender": sender})
        assert response.status_code == 200, response.content
        return response.json()

    def append(self, session, *messages, **fields):
        return self.api.post(f"/sessions/{session['id']}/messages", {"messages": messages, **fields})

    def start(self, session, *messages):
        return self.api.post(f"/sessions/{session['id']}/turns", {"messages": messages})

    def heartbeat(self, turn_id=None):
        return self.api.post(f"/turns/{turn_id or self.turn_id}/heartbeat")

    def finish(self, turn_id=None, **fields):
        response = self.api.post(f"/turns/{turn_id or self.turn_id}/finish", fields)
        self._workers.run()
        return response


@pytest.fixture
def loop(api, agent, workers):
    agent.update(backend="external", keep_warm_default=True)
    return Loop(api, workers)
