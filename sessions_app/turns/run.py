"""A claimed turn while its worker works on it: every model call and every write goes through here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

from sessions_app.backends.base import BackendError, Completion, Prompt, Usage
from sessions_app.backends.retries import complete
from sessions_app.chats import lock_session
from sessions_app.models import Turn
from sessions_app.turns.claim import Claim
from sessions_app.turns.finish import book_usage


class LeaseLost(Exception):
    """The turn was stopped, or another worker has it."""


class TurnRun:
    def __init__(self, claim: Claim, revoked: threading.Event) -> None:
        self.session, self.turn, self.in_reply_to = claim.session, claim.turn, claim.in_reply_to
        self.agent = claim.session.agent  # as it was at the claim, for the whole turn
        self.revoked = revoked
        self._lease = claim.turn.lease
        self._unbooked: list[tuple[str, Usage]] = []

    def ask(self, prompt: Prompt, kind: str | None = None) -> Completion:
        """Call the back end. The next commit books the usage, to `kind` if that is not this turn's."""
        kind = kind or self.turn.kind
        # An agent that runs tools by itself would run them again.
        retries = 0 if self.agent.kind.self_contained else self.agent.max_retries
        connection.close()  # a few connections must serve hundreds of calls
        try:
            completion = complete(self.agent.model_settings(), prompt, self.revoked, max_retries=retries)
        except BackendError as error:
            self._unbooked.append((kind, error.usage))
            raise
        self._unbooked.append((kind, completion.usage))
        return completion

    @contextmanager
    def commit(self) -> Iterator[None]:
        """A transaction with `session` and `turn` locked and fresh. Raises `LeaseLost`, but still books."""
        with transaction.atomic():
            session = lock_session(self.session.pk, self.session.chat_id)
            turn = Turn.objects.locked().get(pk=self.turn.pk)
            for kind, usage in self._unbooked:
                book_usage(session, turn, usage, kind)
            if holds := turn.lease == self._lease:
                session.agent = self.agent
                self.session, self.turn = session, turn
                yield
        self._unbooked.clear()
        if not holds:
            self.revoked.set()
            raise LeaseLost
