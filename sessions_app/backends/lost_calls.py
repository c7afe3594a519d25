"""A tool call that arrives as text is not run, and must not pass for one that was."""

from sessions_app.backends.base import BackendError, Failure, Prompt
from sessions_app.backends.inline_reasoning import has_call_in_text, is_bare_call


def has_lost_call(answer: str, content: str, may_start_inside: bool, prompt: Prompt) -> bool:
    """For a reply with no proper call. Raises `BackendError` if such a call is all that it has."""
    is_bare = is_bare_call(answer, [tool.name for tool in prompt.tools])
    if not is_bare and not has_call_in_text(content, may_start_inside=may_start_inside):
        return False
    if is_bare or not answer:
        # Servers often miss a call only now and then, so this is a failure that is retried.
        raise BackendError(
            Failure.UNAVAILABLE, "The model wrote a tool call as text, which its server did not recognise."
        )
    return True
