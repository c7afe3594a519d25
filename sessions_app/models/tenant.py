from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from sessions_app.core.clock import zone_name
from sessions_app.core.errors import Problem, Suspended
from sessions_app.models.base import TenantOwned
from sessions_app.models.fields import SLUG_CHARS, id_field, validate_slug
from sessions_app.rules.list_prices import LIST_CURRENCY


class Tenant(models.Model):
    class Move(models.TextChoices):
        """How far a move between installs has got. In all but the last, the tenant is suspended."""

        LEAVING = "leaving"  # what its platforms send is held
        LEFT = "left"  # that has been handed over too
        IMPORTING = "importing"  # its rows are incomplete; `suspended_at` is when the last were written
        ARRIVED = "arrived"  # it waits for what the other install held, and holds too
        LISTENING = "listening"  # the same, with its sockets open
        CATCHING_UP = "catching_up"  # what was held is being admitted

    id = id_field("ten")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    slug = models.CharField(max_length=SLUG_CHARS, unique=True, validators=[validate_slug])
    name = models.CharField(max_length=200, blank=True)
    timezone = models.CharField(max_length=64, default="UTC", help_text="Such as Asia/Shanghai.")
    language = models.CharField(
        max_length=16,
        choices=settings.LANGUAGES,
        default="en",
        help_text="The language of the notices and command replies that chat users get. Texts that you have "
        "reworded stay as they are.",
    )
    currency = models.CharField(
        max_length=3,
        blank=True,
        default=LIST_CURRENCY,
        validators=[RegexValidator(r"\A[A-Za-z]{3}\Z", "Use a code of three letters, such as USD or CNY.")],
        help_text="Of prices, costs and budgets, such as USD or CNY. Vendors' list prices are used only with "
        "USD.",
    )
    retention_days = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(36_500)],
        help_text="Older conversations are deleted. Empty keeps them.",
    )
    ask_for_person = models.BooleanField(
        _("let chats ask for a person"),
        default=False,
        help_text=_(
            "Users get the command /human, and agents a tool. Either pauses the bot in that chat and puts "
            "it in the inbox, so turn this on only if someone watches the inbox."
        ),
    )
    require_second_factor = models.BooleanField(
        default=False,
        help_text="Its staff must give a code from an authenticator app when they sign in to the admin.",
    )
    requests_per_minute = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="The limit on API requests. Empty means THROUGHLINE_REQUESTS_PER_MINUTE.",
    )
    max_running_turns = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(10_000)],
        help_text="The limit across all workers. Empty means THROUGHLINE_MAX_RUNNING_TURNS.",
    )
    suspended_at = models.DateTimeField(null=True, blank=True, editable=False)
    deleting_since = models.DateTimeField(null=True, blank=True, editable=False)
    move = models.CharField(max_length=16, choices=Move, blank=True, editable=False)
    move_stamp = models.CharField(max_length=64, blank=True, editable=False)  # tells one move from another
    # Changes with its wordings, which are too large for a row that every message reads. Empty if it has none.
    texts_version = models.CharField(max_length=16, blank=True, editable=False)

    # False only if the query that loaded the tenant found no such rows; see `models.presence`.
    may_have_budget = may_have_erasures = may_have_policies = may_have_webhooks = True
    may_have_parked_turns = may_have_memories = True

    def __str__(self) -> str:
        return self.name or self.slug

    def clean(self) -> None:
        self.currency = self.currency.upper()
        try:
            self.timezone = zone_name(self.timezone)
        except ValidationError as error:
            raise ValidationError({"timezone": error}) from None

    def require_active(self) -> None:
        """Call it before anything that would send or call out in the tenant's name."""
        if self.suspended_at:
            raise Suspended

    def require_not_moving(self) -> None:
        """For callers that try again by themselves after a 503."""
        if self.move and self.suspended_at and not self.deleting_since:
            raise Problem(503, "tenant_moving", "The tenant is being moved. Try again soon.", retry_after=30)


class Wording(TenantOwned):
    """A tenant's own words for one of the texts in `sessions_app.texts`. Only `reword` writes them."""

    id = id_field("wor")
    key = models.CharField(max_length=64)
    text = models.TextField()

    class Meta(TenantOwned.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "key"], name="one_wording_per_text")]

    def __str__(self) -> str:
        return self.key


class Membership(TenantOwned):
    """Lets a staff member see a tenant in the admin."""

    class Role(models.TextChoices):
        VIEWER = "viewer"
        OPERATOR = "operator"
        OWNER = "owner"

    id = id_field("mem")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(
        max_length=16,
        choices=Role,
        default=Role.VIEWER,
        help_text="Viewers only read. Operators act on chats, users and jobs. Owners also change settings.",
    )
    reads_transcripts = models.BooleanField(
        default=False, help_text="May see, search and export what was said."
    )

    class Meta(TenantOwned.Meta):
        verbose_name, verbose_name_plural = "staff member", "staff"
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_membership_per_user")]

    def __str__(self) -> str:
        return gettext("%(user)s at %(tenant)s") % {"user": self.user, "tenant": self.tenant}
