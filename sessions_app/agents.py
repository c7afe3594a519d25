"""An agent's health."""

from django.utils import timezone

from sessions_app.backends.base import BackendError, Failure
from sessions_app.models import Agent

_NEEDS_STAFF = (Failure.BAD_KEY, Failure.NO_BALANCE, Failure.PRIVATE_ADDRESS)


def record_health(agent: Agent, error: BackendError | None) -> None:
    """An unhealthy agent is still called, since a balance can be topped up without our knowing."""
    if error is None and agent.unhealthy_since:
        agent.update(unhealthy_since=None, unhealthy_reason="")
    elif error and error.failure in _NEEDS_STAFF:
        agent.update(
            unhealthy_since=agent.unhealthy_since or timezone.now(),
            unhealthy_reason=f"{error.failure}: {error.detail}",
        )
