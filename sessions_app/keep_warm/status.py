"""A session's keep-warm as people and the API are shown it."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from sessions_app.conversations.model_choice import agent_for
from sessions_app.keep_warm.evaluation import apply_decision
from sessions_app.keep_warm.facts import facts_of
from sessions_app.models import KeepWarm, Session
from sessions_app.rules.keep_warm import Reason, decide, window_end
from sessions_app.texts.speaking import say


@dataclass(frozen=True)
class Status:
    session: Session
    record: KeepWarm

    @property
    def detail(self) -> str:
        record, agent = self.record, agent_for(self.session)
        if record.reason == Reason.CANNOT_REPORT and not agent.kind.has_cache_state:
            return say("keepwarm_why_backend", backend=agent.in_force.backend)
        return say(f"keepwarm_why_{record.reason}") if record.reason else ""

    @property
    def budget_ends_at(self) -> datetime | None:
        if not self.session.keeps_warm:
            return None
        return window_end(self.session.last_real_prompt_at, self.session.agent.keep_warm_max_hours)

    @property
    def last_submit_at(self) -> datetime:
        return max(filter(None, (self.session.last_real_prompt_at, self.record.last_nudge_at)))

    @property
    def best_effort(self) -> bool:
        """Claude Code may compact an idle conversation just before its nudge."""
        kind = self.session.agent.kind
        may_compact = (kind.self_contained or kind.runs_elsewhere) and not self.record.idle_compaction_off
        return self.session.keeps_warm and self.record.reported_at is not None and may_compact


def status_of(session: Session) -> Status:
    record = KeepWarm.objects.filter(pk=session.pk).first()
    # A change of the agent's default is not written to sessions with no live cache.
    if record is None or session.keeps_warm == (record.state == KeepWarm.State.OFF):
        record = record or KeepWarm(tenant_id=session.tenant_id, session=session)
        apply_decision(record, decide(facts_of(session, record), timezone.now()))
    return Status(session, record)
