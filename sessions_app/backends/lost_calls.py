"""A tool call that arrives as text is not run, and must not pass for one that was."""

from django.utils.translation import gettext as _

from sessions_app.backends.base import BackendError, Failure, Prompt
from sessions_app.backends.inline_reasoning import has_call_in_text, is_bare_call


def admit_lost_call(answer: str, content: str, may_start_inside: bool, prompt: Prompt) -> str:
    """The answer of a reply with no proper call, and a last line if it had one as text."""
    is_bare = is_bare_call(answer, [tool.name for tool in prompt.tools])
    if not is_bare and not has_call_in_text(content, may_start_inside=may_start_inside):
        return answer
    if is_bare or not answer:
        # Servers often miss a call only now and then, so this is a failure that is retried.
        raise BackendError(
            Failure.UNAVAILABLE, "The model wrote a tool call as text, which its server did not recognise."
        )
    return answer + "\n\n" + _("(I tried to use a tool, but it did not run. That step has not been done.)")
