from collections import defaultdict
from collections.abc import Iterator

from sessions_app.models import Session


def chain_tree(session: Session) -> Iterator[tuple[Session, int]]:
    """Every session of the chain with its depth: each parent before its children, older siblings first."""
    children: defaultdict[str | None, list[Session]] = defaultdict(list)
    chain = Session.objects.filter(chain_id=session.chain_id)
    for member in chain.defer("system_prompt", "custom_instructions", "error").order_by("-created_at", "-pk"):
        children[member.parent_id].append(member)
    waiting = [(root, 0) for root in children[None]]
    while waiting:
        member, depth = waiting.pop()
        yield member, depth
        waiting += [(child, depth + 1) for child in children[member.pk]]
