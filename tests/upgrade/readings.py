"""What the API says of a tenant, and how two such readings differ."""

from datetime import UTC, datetime, timedelta

import yaml

from tests.support.server import ROOT

YESTERDAY = (datetime.now(UTC) - timedelta(days=1)).date()
LISTS = (
    *("agents", "channels", "api-keys", "reset-policies", "webhooks", "events"),
    *("contacts", "channel-users", "chats", "sessions", "sessions?q=帐篷", "turns", "deliveries", "jobs"),
)


def read_everything(tenant):
    reading = {path: tenant.call("GET", f"/{path}") for path in ("tenant", "budget")}
    reading |= {path: tenant.listed(f"/{path}") for path in LISTS}
    reading["usage"] = tenant.call("GET", f"/usage?since={YESTERDAY}")["data"]
    for owners, name in (("sessions", "conversation"), ("chats", "messages"), ("jobs", "runs")):
        paths = [f"{owners}/{owner['id']}/{name}" for owner in reading[owners]]
        reading |= {path: tenant.listed(f"/{path}") for path in paths}
    for session in reading["sessions"]:
        path = f"sessions/{session['id']}/tree"
        reading[path] = tenant.call("GET", f"/{path}")["data"]
    return reading


def todays_lists():
    """Each route that a tenant can read without giving anything, so that a new one is tried on old rows."""
    document = yaml.load((ROOT / "docs/openapi.yaml").read_text("utf-8"), yaml.CSafeLoader)
    paths = [
        path.removeprefix("/api/v1")
        for path, methods in document["paths"].items()
        if "get" in methods and not any(one.get("required") for one in methods["get"].get("parameters", []))
    ]
    assert "/models" in paths
    return [path for path in paths if not path.startswith(("/operator", "/v1"))]


def differences(old, new, *, moved_on, place=""):
    """New fields and records do not count, nor do the fields that `moved_on` lists for a record's id."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old.keys() - moved_on.get(old.get("id"), set()):
            yield from differences(
                old[name], new.get(name, "(missing)"), moved_on=moved_on, place=f"{place}/{name}"
            )
    elif isinstance(old, list) and isinstance(new, list):
        if ids := [one["id"] for one in old if isinstance(one, dict) and "id" in one]:
            new = [one for one in new if one["id"] in ids]
        if len(old) != len(new):
            yield f"{place}: {len(old)} entries became {len(new)}"
            return
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, moved_on=moved_on, place=f"{place}/{index}")
    elif old != new:
        yield f"{place}: {old!r} became {new!r}"
