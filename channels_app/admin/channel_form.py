from functools import cache
from typing import Any

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.text import format_lazy
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.accounts.configure import merged_credentials
from channels_app.models.channel import DEFAULT_LIMITS, credentials_of, default_access, default_mode, modes_of
from channels_app.platforms.base import Credential
from channels_app.platforms.registry import ADAPTERS
from sessions_app.admin.common.forms import SAVED, Checkboxes, LinesField, SecretInput, TenantOwnedForm
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.models.changes import readable_secret

PREFIX = "credential_"

_ONLY_IN = {
    "webhook": gettext_lazy("Only for the mode webhook."),
    "connect": gettext_lazy("Only for the mode connect."),
}
_CHOICES = {
    "mode": {
        "connect": gettext_lazy("connect (polls or holds a socket)"),
        "webhook": gettext_lazy("webhook (needs a public address)"),
    },
    "access": {
        "open": gettext_lazy("open: anyone who finds the bot"),
        "pairing": gettext_lazy("pairing: a stranger gets a code for you to approve"),
        "allowlist": gettext_lazy("allowlist: only those who are listed or approved"),
    },
    "group_sessions": {
        "per_thread": gettext_lazy("shared, each thread its own"),
        "shared": gettext_lazy("shared, threads included"),
        "per_member": gettext_lazy("one per member and thread"),
    },
    "group_control": {"anyone": gettext_lazy("anyone"), "admins": gettext_lazy("admins")},
    "group_replies": {
        "mention": gettext_lazy("when it is addressed, and to follow-ups"),
        "all": gettext_lazy("to every message, unless it stays silent"),
    },
}


def has_public_url() -> bool:
    return bool(settings.THROUGHLINE_PUBLIC_URL.startswith("https://"))


def working_mode(platform: str) -> str:
    """The mode in which a new channel can receive on this install, if the platform has one."""
    return "connect" if "connect" in modes_of(platform) and not has_public_url() else default_mode(platform)


def listening_fields(platform: str) -> list[str]:
    """The settings for group messages that do not address the bot."""
    has_groups = platform in ADAPTERS and ADAPTERS[platform].capabilities.groups
    return ["group_replies", "group_context"] if has_groups else []


class ChannelForm(TenantOwnedForm):
    platform_name = ""
    address_fields = ("api_base",)

    allowlist = LinesField(
        label=gettext_lazy("Allowlist"),
        required=False,
        help_text=gettext_lazy(
            "User ids, and ids of groups whose members may all talk, one a line. Whoever has written to the "
            "bot is under Channel users, with their id."
        ),
    )
    admins = LinesField(
        label=gettext_lazy("Admins"),
        required=False,
        help_text=gettext_lazy("User ids on the platform, one a line. They can talk without being approved."),
    )
    allowed_origins = LinesField(
        label=gettext_lazy("Allowed origins"),
        required=False,
        help_text=gettext_lazy(
            "The sites that may embed the chat, one a line, such as https://example.com. Its own page works "
            "without any."
        ),
    )
    remove_credentials = Checkboxes(label=gettext_lazy("Remove"), required=False)

    class Meta:
        labels = {
            "tenant": gettext_lazy("Tenant"),
            "platform": gettext_lazy("Platform"),
            "slug": gettext_lazy("Slug"),
            "agent": gettext_lazy("Agent"),
            "enabled": gettext_lazy("Enabled"),
            "streaming": gettext_lazy("Streaming"),
            "mode": gettext_lazy("Mode"),
            "api_base": gettext_lazy("API base"),
            "access": gettext_lazy("Access"),
            "messages_per_minute": gettext_lazy("Messages per minute"),
            "jobs_per_user": gettext_lazy("Jobs per user"),
            "job_runs_per_day": gettext_lazy("Job runs per day"),
            "allow_anonymous": gettext_lazy("Allow anonymous visitors"),
            "turns_per_day": gettext_lazy("Turns per day"),
            "turns_per_address": gettext_lazy("Turns per address"),
            "turns_per_visitor": gettext_lazy("Turns per visitor"),
            "upload_mb_per_day": gettext_lazy("Uploads per day, in MB"),
            "group_sessions": gettext_lazy("Group sessions"),
            "group_control": gettext_lazy("Group control"),
            "group_replies": gettext_lazy("Group replies"),
            "group_context": gettext_lazy("Group context"),
        }
        help_texts = {
            "platform": gettext_lazy("The chat app. It decides which other fields there are."),
            "slug": gettext_lazy(
                "Its name in URLs, which cannot be changed. Empty means the platform's name."
            ),
            "agent": gettext_lazy("Who answers this channel's messages."),
            "enabled": gettext_lazy("A disabled channel neither receives nor sends."),
            "streaming": gettext_lazy("Shows each answer while it is written, where the platform allows."),
            "mode": gettext_lazy("How messages reach us."),
            "api_base": gettext_lazy("Empty means the platform's official API."),
            "access": gettext_lazy("Who gets answers. Each answer is paid for with your model's key."),
            "messages_per_minute": gettext_lazy("For each user, across their chats. 0 lifts the limit."),
            "jobs_per_user": gettext_lazy(
                "Active and paused jobs, across the user's chats. 0 lifts the limit."
            ),
            "job_runs_per_day": gettext_lazy(
                "Runs of each user's jobs that call the model. 0 lifts the limit."
            ),
            "group_sessions": gettext_lazy("Whether a group's members share one conversation with the bot."),
            "group_control": gettext_lazy("Who may change a shared group's session with a command."),
            "group_replies": gettext_lazy("With every message, each one in a group costs a model call."),
            "group_context": gettext_lazy(
                "How many of a group's latest messages to store, so that the bot knows them when it is "
                "addressed. 0 stores none. The platform must be set to deliver every message."
            ),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.declared_fields.keys() - set(self._meta.fields or ()):
            del self.fields[name]
        for name in self.fields.keys() & {PREFIX + name for name in self._saved}:
            self.fields[name].widget.attrs["placeholder"] = SAVED
        if field := self.fields.get("remove_credentials"):
            labels = {one.name: one.label for one in credentials_of(self.platform_name)}
            field.choices = [(name, labels.get(name, name)) for name in self._saved]  # type: ignore[attr-defined]
        for name in self.fields.keys() & {"group_replies", "group_context"}:
            self.fields[name].required = False
        self._explain()
        if self.instance._state.adding:
            self._offer_defaults()

    def _explain(self) -> None:
        fields: dict[str, Any] = self.fields
        adapter = ADAPTERS.get(self.platform_name)
        for name in fields.keys() & _CHOICES.keys():
            fields[name].choices = list(_CHOICES[name].items())
        if mode := fields.get("mode"):
            mode.choices = [one for one in mode.choices if one[0] in modes_of(self.platform_name)]
            mode.help_text = mode_help(self.platform_name)
        if adapter and "platform" in fields:
            fields["platform"].help_text = adapter.preparation
        for name in fields.keys() & DEFAULT_LIMITS.keys():
            fields[name].widget.attrs["placeholder"] = DEFAULT_LIMITS[name] if adapter else _("No limit")

    def _offer_defaults(self) -> None:
        self.initial = {
            **self.initial,
            "mode": working_mode(self.platform_name),
            "access": default_access(self.platform_name),
        }
        if "agent" in self.fields and (tenant := self.initial.get("tenant")):
            agents = self.fields["agent"].queryset.filter(tenant=tenant)  # type: ignore[attr-defined]
            usual = agents.filter(slug=DEFAULT_AGENT) or agents[:2]
            if len(usual) == 1:
                self.initial["agent"] = usual[0].pk

    def clean_mode(self) -> str:
        return str(self.cleaned_data["mode"] or self.instance.mode or working_mode(self.platform_name))

    def clean_group_replies(self) -> str:
        return str(self.cleaned_data["group_replies"] or self.instance.group_replies)

    def clean_group_context(self) -> int:
        return self.cleaned_data["group_context"] or 0

    @property
    def _saved(self) -> dict[str, str]:
        return readable_secret(self.instance, "credentials") or {}

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        given = dict.fromkeys(values.get("remove_credentials", ()), "")
        given |= {
            name.removeprefix(PREFIX): value
            for name, value in values.items()
            if name.startswith(PREFIX) and value
        }
        if "api_base" in self.changed_data:  # saved secrets must never be sent to a new URL
            for name in self._saved.keys() - given.keys():
                self.add_error(
                    PREFIX + name, _("API base has changed, so enter this again, or remove it below.")
                )
        if any(name.startswith(PREFIX) for name in self.errors):
            return values
        platform = self.platform_name
        try:
            mode = values.get("mode") or self.instance.mode or working_mode(platform)
            self.instance.credentials = merged_credentials(self.instance, platform, given, mode)
        except ValidationError as error:
            for problem in error.messages:
                name, _colon, detail = problem.partition(": ")
                self.add_error(
                    *((PREFIX + name, detail) if PREFIX + name in self.fields else (None, problem))
                )
        return values


@cache
def form_for(platform: str) -> type[ChannelForm]:
    fields = {PREFIX + one.name: _field(one) for one in credentials_of(platform)}
    return type(ChannelForm)("PlatformForm", (ChannelForm,), {"platform_name": platform, **fields})  # type: ignore[misc,no-any-return]


def _field(credential: Credential) -> forms.Field:
    advice = [credential.source]
    if credential.only_in:
        advice.append(_ONLY_IN[credential.only_in])
    if credential.generated:
        advice.append(gettext_lazy("Generated if left empty."))
    elif not credential.required:
        advice.append(gettext_lazy("Optional."))
    help_text = format_lazy(" ".join("{}" for _part in advice), *advice)
    return forms.CharField(label=credential.label, required=False, widget=SecretInput, help_text=help_text)


def mode_help(platform: str) -> str:
    modes = modes_of(platform)
    if "webhook" not in modes or has_public_url():
        return _("With connect, we fetch the messages. With webhook, the platform posts them to this server.")
    if "connect" in modes:
        return _(
            "With connect, we fetch the messages, so no public address is needed. Webhook needs the operator "
            "to set THROUGHLINE_PUBLIC_URL to an HTTPS address, which they have not."
        )
    return _(
        "This platform can only post messages to us, so it must be able to reach this server. Ask the "
        "operator to set THROUGHLINE_PUBLIC_URL to its public HTTPS address."
    )
