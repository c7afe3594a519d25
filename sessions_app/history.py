"""A session's conversation: adding to it, and reading it as the model does."""

from django.db.models import QuerySet

from sessions_app.backends.base import Prompt, PromptMessage
from sessions_app.models import Message, Session


def append(session: Session, messages: list[Message]) -> None:
    """The caller holds the session's lock."""
    for number, message in enumerate(messages, start=session.message_count + 1):
        message.tenant_id, message.session, message.number = session.tenant_id, session, number
    Message.objects.bulk_create(messages)
    session.update(message_count=session.message_count + len(messages))


def conversation(session: Session) -> QuerySet[Message]:
    return Message.objects.filter(session=session).order_by("number")


def build_prompt(session: Session) -> Prompt:
    rows = conversation(session).values_list("role", "label", "content", "reasoning", "replay")
    return Prompt(
        system=session.agent.system_prompt,
        messages=[
            PromptMessage(
                "user" if role == Message.Role.USER else "assistant",
                f"[{label}] {content}" if label else content,
                reasoning,
                replay,
            )
            for role, label, content, reasoning, replay in rows
        ],
    )
