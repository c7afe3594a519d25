"""Which sessions depend on another's content, and locking them."""

from collections.abc import Iterable

from django.db.models.expressions import RawSQL

from sessions_app.models import Compaction, Session
from sessions_app.retention.removal import batches

_BELOW = """
WITH RECURSIVE below (id) AS (
    SELECT id FROM sessions_app_session WHERE parent_id IN ({parents}) AND link IN ({links})
    UNION
    SELECT child.id FROM below JOIN sessions_app_session child ON child.parent_id = below.id
    WHERE child.link IN ({links})
)
SELECT id FROM below
"""


def descendants(session_ids: Iterable[str], *links: Session.Link) -> set[str]:
    """The descendants through these kinds of link only, in one query however deep the chain."""
    found: set[str] = set()
    kinds = [link.value for link in links]
    for batch in batches(session_ids):
        sql = _BELOW.format(parents=", ".join(["%s"] * len(batch)), links=", ".join(["%s"] * len(kinds)))
        below = Session.objects.filter(pk__in=RawSQL(sql, (*batch, *kinds, *kinds)))
        found.update(below.values_list("pk", flat=True))
    return found


def continuations_of(session: Session) -> set[str]:
    """Its continuations, and the sessions that started from a summary of it after a reset."""
    continuations = descendants([session.pk], Session.Link.CONTINUE)
    for child in session.children.filter(link=Session.Link.RESET).only("awaits_carry_over", "parent_id"):
        line = {child.pk} | descendants([child.pk], Session.Link.CONTINUE)
        carried_over = Compaction.objects.filter(session__in=line, through=0).exclude(summary="")
        if child.awaits_carry_over or carried_over.exists():
            continuations |= line
    return continuations


def lock_sessions(session_ids: Iterable[str]) -> None:
    """Parents first. The caller holds their chats' locks."""
    for batch in batches(sorted(session_ids)):
        list(Session.objects.locked().filter(pk__in=batch).order_by("pk").values_list("pk"))
