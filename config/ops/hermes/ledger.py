"""What earlier imports have imported, recorded in the audit log.

An entry's id is derived from the item's name in hermes-agent. The entry stays when the imported row is
deleted, so a second import does not bring back what was erased, expired or deleted in between.
"""

import json
import re
from dataclasses import dataclass

from sessions_app.models import AuditEntry, Session
from sessions_app.models.base import TenantOwned
from sessions_app.rules.address import key_digest

ACTOR = "import-hermes"
_ACTION = "import"
_DIGEST_CHARS = 35  # as long as any other id
_EXTENT = re.compile(r"to row (\d+), as (\d+) messages\Z")


@dataclass(frozen=True)
class ImportedPart:
    """One of our sessions, holding a hermes-agent session up to `last_row`."""

    session_id: str
    last_row: int
    message_count: int


def recorded(tenant_id: str, *name: str | int) -> AuditEntry | None:
    return AuditEntry.objects.filter(pk=_id(tenant_id, name)).first()


def record(row: TenantOwned, *name: str | int, detail: str = "") -> None:
    AuditEntry.objects.create(
        pk=_id(row.tenant_id, name),
        tenant_id=row.tenant_id,
        actor=ACTOR,
        action=_ACTION,
        subject_type=type(row).__name__.lower(),
        subject_id=row.pk,
        detail=detail,
    )


def parts_of(tenant_id: str, source_id: str) -> list[ImportedPart]:
    """One part for each import that found the session new or changed."""
    parts: list[ImportedPart] = []
    while entry := recorded(tenant_id, "session", source_id, len(parts)):
        parts.append(_part(entry))
    return parts


def record_part(session: Session, source_id: str, index: int, last_row: int) -> None:
    detail = f"{source_id} to row {last_row}, as {session.message_count} messages"
    record(session, "session", source_id, index, detail=detail)


def is_as_imported(session: Session) -> bool:
    """Whether it came from hermes-agent, and nothing has been said in it since."""
    entries = AuditEntry.objects.filter(subject_id=session.pk, actor=ACTOR, action=_ACTION)
    is_quiet = session.status != Session.Status.RUNNING
    return is_quiet and any(_part(entry).message_count == session.message_count for entry in entries)


def _part(entry: AuditEntry) -> ImportedPart:
    extent = _EXTENT.search(entry.detail)
    assert extent
    return ImportedPart(entry.subject_id, int(extent[1]), int(extent[2]))


def _id(tenant_id: str, name: tuple[str | int, ...]) -> str:
    return f"aud_{key_digest(json.dumps([tenant_id, *name]))[:_DIGEST_CHARS]}"
