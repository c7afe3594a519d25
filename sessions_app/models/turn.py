from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from sessions_app.models.base import IsHidden, Work, tenant_field
from sessions_app.models.fields import SLUG_CHARS, id_field, short_id
from sessions_app.models.session import Session
from sessions_app.models.usage import TokenCounts
from sessions_app.rules.cache_misses import TURN_CAUSES
from sessions_app.rules.prices import as_money

MISSED_CACHE = Q(miss_cause__gt="")


class Turn(Work, TokenCounts):
    """One piece of agent work. While it runs, `due_at` is the end of its lease, or an external agent's
    deadline."""

    class Kind(models.TextChoices):
        HUMAN = "human", _("Human")
        JOB = "job", _("Job")
        SUMMARY = "summary", _("Summary")
        KEEP_WARM = "keep_warm", _("Keep Warm")
        TRANSCRIPTION = "transcription", _("Transcription")

    class Status(models.TextChoices):
        QUEUED = "queued", _("Queued")
        RUNNING = "running", _("Running")
        COMPLETED = "completed", _("Completed")
        FAILED = "failed", _("Failed")
        INTERRUPTED = "interrupted", _("Interrupted")

    class FallbackCause(models.TextChoices):
        UNAVAILABLE = "unavailable", _("the first choice could not be reached")
        RATE_LIMITED = "rate_limited", _("the first choice was over its rate limit")
        BAD_KEY = "bad_key", _("the first choice's key was refused")
        NO_BALANCE = "no_balance", _("the first choice had no credit left")
        PRIVATE_ADDRESS = "private_address", _("the first choice's address is private")
        BAD_REQUEST = "bad_request", _("the first choice's server knows no such model")
        KNOWN_DOWN = "known_down", _("the first choice had just failed, or is gone")
        WARM_CACHE = "warm_cache", _("the session stayed where its cache was warm")

    UNFINISHED = (Status.QUEUED, Status.RUNNING)

    tenant = tenant_field(db_index=False)
    id = id_field("trn")
    session = models.ForeignKey(Session, models.CASCADE, related_name="turns")
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.HUMAN)
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    not_before = models.DateTimeField(null=True, blank=True, help_text=_("The end of the debounce."))
    # counts towards max_running_turns
    slot = models.PositiveIntegerField(null=True, blank=True, editable=False)
    parked_at = models.DateTimeField(
        null=True, blank=True, help_text=_("When it began waiting for a free slot.")
    )
    lost_leases = models.PositiveSmallIntegerField(default=0)
    first_attempt_id = models.CharField(
        max_length=48,
        blank=True,
        editable=False,
        help_text=_("The turn of a job's run that this one repeats."),
    )
    rate_limit_waits = models.PositiveSmallIntegerField(
        default=0, help_text=_("How often its current step has waited for the provider's rate limit.")
    )
    runs_elsewhere = models.BooleanField(
        default=False, help_text=_("The turn was handed to an external agent.")
    )
    handed_to = models.CharField(
        max_length=SLUG_CHARS,
        blank=True,
        editable=False,
        help_text=_("That agent's slug. Its chat may since have moved."),
    )
    finish_reported = models.BooleanField(
        default=False, help_text=_("The external agent reported finishing, possibly after the timeout.")
    )
    model = models.CharField(max_length=200, blank=True)
    fallback = models.CharField(
        max_length=SLUG_CHARS,
        blank=True,
        help_text=_("The model that answered in place of the first choice."),
    )
    fallback_cause = models.CharField(max_length=32, blank=True, help_text=_("Why the first choice did not."))
    prompt_digest = models.CharField(max_length=16, blank=True, editable=False)
    # a copy of Session.left_out when the turn ended
    left_out = models.JSONField(default=list, blank=True, editable=False)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    error_code = models.CharField(max_length=32, blank=True)
    cause = models.TextField(blank=True, help_text=_("Why it failed, in our own words."))
    error = models.TextField(blank=True, help_text=_("The cause and what the server said, which is content."))
    notice = models.TextField(blank=True, help_text=_("Notices sent to the user beside the answer."))
    asks_for_person = models.BooleanField(default=False, editable=False)  # which happens when it ends
    # From asking for an approval until its call starts or is given up.
    has_open_approval = models.BooleanField(default=False, editable=False)
    is_unattended = models.BooleanField(default=False, editable=False)  # its caller cannot approve a call
    file_count = models.PositiveSmallIntegerField(default=0, editable=False)  # from its tools and its agent
    # None of its messages addresses the bot, so the chat sees nothing of it unless the agent speaks.
    is_unprompted = models.BooleanField(default=False, editable=False)
    cut_off = models.BooleanField(default=False, help_text=_("The answer reached the limit on output."))
    warning = models.TextField(
        blank=True,
        help_text=_("What the turn went without, since a provider refused it or an MCP server failed."),
    )
    quotes = models.TextField(
        _("what MCP servers said"),
        blank=True,
        help_text=_("The errors behind the warning, which are content."),
    )
    # For metrics. Each is a call's seconds, retries included, and its failure or "".
    model_calls = models.JSONField(null=True, blank=True, editable=False)
    # Each is a `rules.cache_misses.Miss`. The three columns after it sum them up, for reports.
    cache_misses = models.JSONField(default=list, blank=True, editable=False)
    miss_cause = models.CharField(
        _("cause of the cache miss"), max_length=24, choices=TURN_CAUSES, blank=True, editable=False
    )
    missed_tokens = models.PositiveBigIntegerField(default=0, editable=False)
    miss_nanos = models.BigIntegerField(null=True, blank=True, editable=False)  # null if it is unknown

    # An unfinished one holds no words, and whoever asked is still waiting for it.
    hidden_when = (
        IsHidden(models.Case(models.When(status__in=UNFINISHED, then=None), default="session_id")),
    )

    class Meta(Work.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["session"],
                condition=Q(status="running") & ~Q(kind="keep_warm"),
                name="one_running_turn_per_session",
            ),
            models.UniqueConstraint(
                fields=["session", "kind"], condition=Q(status="queued"), name="one_queued_turn_per_kind"
            ),
            models.UniqueConstraint(
                fields=["tenant", "slot"], condition=Q(slot__isnull=False), name="one_turn_per_slot"
            ),
        ]
        indexes = [
            models.Index(
                fields=["tenant", "parked_at"], condition=Q(parked_at__isnull=False), name="turn_parked"
            ),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="turn_due"),
            models.Index(fields=["tenant", "created_at", "id"], name="turn_list"),
            models.Index(fields=["tenant", "created_at"], condition=MISSED_CACHE, name="turn_missed_cache"),
            models.Index(
                fields=["tenant", "created_at"], condition=Q(fallback__gt=""), name="turn_fell_back"
            ),
        ]

    def __str__(self) -> str:
        return short_id(self.pk)

    @property
    def full_warning(self) -> str:
        return f"{self.warning}\n{self.quotes}".strip()

    @property
    def cache_miss_cost(self) -> str | None:
        if not self.miss_cause:
            return "0"
        return None if self.miss_nanos is None else as_money(self.miss_nanos)

    @property
    def why_it_fell_back(self) -> str:
        return str(dict(self.FallbackCause.choices).get(self.fallback_cause, self.fallback_cause))

    @property
    def is_finished(self) -> bool:
        return self.status not in self.UNFINISHED
