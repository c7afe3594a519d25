"""Reading a session's context, and saving one that was made smaller."""

from collections.abc import Sequence

from sessions_app import history
from sessions_app.backends.base import ToolSpec
from sessions_app.context.context import Context, exchanges_of, is_within, visible
from sessions_app.models import Compaction, Session


def load_context(session: Session, turn_id: str | None = None, tools: Sequence[ToolSpec] = ()) -> Context:
    compaction = session.compaction or Compaction(through=0)
    left_out = tuple((first, last) for first, last in session.left_out)
    messages = history.conversation(session, after=compaction.through)
    exchanges = exchanges_of(list(visible(messages, left_out)))
    is_running = bool(turn_id and exchanges and exchanges[-1].messages[0].turn_id == turn_id)
    current = exchanges.pop() if is_running else None
    if session.agent.kind.self_contained:  # its own transcript has the steps of each turn that it finished
        exchanges = [one.without_tool_steps() if one.is_answered else one for one in exchanges]
    return Context(
        system="\n\n".join(filter(None, (session.base_prompt, session.custom_instructions))),
        earlier=tuple(exchanges),
        current=current,
        summary=compaction.summary,
        through=compaction.through,
        left_out=left_out,
        tools=tools,
    )


def is_in_context(session: Session, number: int) -> bool:
    """Whether the model is still shown the message with this number."""
    is_compacted = session.compaction is not None and number <= session.compaction.through
    return not is_compacted and not is_within(number, session.left_out)


def save_context(session: Session, context: Context) -> None:
    """The caller holds the session's lock. The messages themselves stay as they are."""
    compaction = session.compaction
    if (context.through, context.summary) != (
        (compaction.through, compaction.summary) if compaction else (0, "")
    ):
        compaction = Compaction.objects.create(
            tenant_id=session.tenant_id,
            session=session,
            previous=compaction,
            through=context.through,
            summary=context.summary,
        )
    session.update(
        compaction=compaction,
        left_out=sorted(map(list, context.left_out)),
        context_tokens=0,
        summary_failed_at=None,
    )
