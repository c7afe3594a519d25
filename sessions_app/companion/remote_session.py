"""The session on the server. Reports wait here, in order, while it cannot be reached."""

from collections import deque

from sessions_app.companion.client import Client, Json
from sessions_app.companion.errors import Refused

MAX_WAITING_REPORTS = 500


class RemoteSession:
    def __init__(self, client: Client, registration: Json) -> None:
        self._client, self._registration = client, registration
        self._id = ""
        self._cursor: dict[str, str] = {}
        self._waiting: deque[tuple[str, Json]] = deque(maxlen=MAX_WAITING_REPORTS)

    def report(self, **facts: object) -> None:
        self._waiting.append(("report", facts))

    def forward(self, message: Json) -> None:
        self._waiting.append(("claude-code", message))

    def flush(self) -> None:
        """A refused report is dropped, so that it does not block later ones."""
        refusal = None
        while self._waiting:
            endpoint, body = self._waiting[0]
            path = f"/sessions/{self._registered_id()}/{endpoint}"
            try:
                self._client.post(path, body)
            except Refused as error:
                refusal = error
            self._waiting.popleft()
        if refusal:
            raise refusal

    def status(self) -> Json:
        return self._client.get(f"/sessions/{self._registered_id()}/keep-warm")

    def newest_nudge(self) -> Json | None:
        """The newest nudge event since the last call. Older ones are skipped."""
        try:
            return self._read_on(self._cursor)
        except Refused:
            self._cursor = {}  # the cursor's event may have been deleted, and then all earlier ones were too
            raise

    def _read_on(self, cursor: dict[str, str]) -> Json | None:
        newest = None
        while True:
            page = self._client.get(
                "/events", session_id=self._registered_id(), type="keep_warm.nudge", **cursor
            )
            if page["data"]:
                newest = page["data"][-1]
                cursor = {"after": newest["id"]}
            if not (page["data"] and page["has_more"]):
                self._cursor = cursor
                return newest

    def _registered_id(self) -> str:
        if not self._id:
            self._id = self._client.post("/sessions/register", self._registration)["session"]["id"]
        return self._id
