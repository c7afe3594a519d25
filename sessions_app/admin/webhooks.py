"""Pages for the tenant's webhook endpoints and what was sent to them."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminSelectWidget

from sessions_app.admin.common.actions import Caution, RowAction
from sessions_app.admin.common.base import RecordAdmin, TenantOwnedAdmin
from sessions_app.admin.common.display import badge_column, list_url, page_url, worded_column
from sessions_app.admin.common.forms import Checkboxes, SecretTextarea, TenantOwnedForm
from sessions_app.admin.common.health import HealthFilter, health_column
from sessions_app.admin.common.once import as_outcome
from sessions_app.admin.common.scope import may
from sessions_app.admin.common.sentences import worded
from sessions_app.admin.common.waiting import wait_briefly
from sessions_app.core.errors import WrongState
from sessions_app.events.webhooks import endpoints
from sessions_app.models import Event, Webhook, WebhookAttempt, WebhookSend
from sessions_app.tenants.staff import Right

_MANAGE = (Right.MANAGE,)
_LATEST_SENDS = 10


class WebhookForm(TenantOwnedForm):
    url = forms.CharField(
        label=gettext_lazy("URL"),
        max_length=endpoints.LONGEST_URL,
        widget=SecretTextarea,
        help_text=gettext_lazy(
            "Where events are posted. It may hold a token, so only its host is shown again. The events hold "
            "what was said only if whoever sets the URL has Reads transcripts."
        ),
    )
    event_types = Checkboxes(
        label=gettext_lazy("Event types"),
        choices=[(name, name) for name in Event.Type.values],
        required=False,
        help_text=gettext_lazy("Choose none to get all, including types that are added later."),
    )

    class Meta:
        labels = {"description": gettext_lazy("Description")}
        help_texts = {"description": gettext_lazy("Your name for it, such as CRM.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance._state.adding and (url := self.fields.get("url")):
            url.required = False
            url.widget.attrs["placeholder"] = _("Saved. Leave empty to keep it.")

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        if url:
            endpoints.destination_of(url)
        return url

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        if tenant := values.get("tenant"):
            try:
                endpoints.require_room(tenant)
            except WrongState as error:
                raise ValidationError(error.detail) from None
        return values


class RotationForm(forms.Form):
    overlap = forms.TypedChoiceField(
        label=gettext_lazy("The old secret also signs"),
        choices=[
            (endpoints.DEFAULT_OVERLAP.days, gettext_lazy("For a day")),
            (endpoints.LONGEST_OVERLAP.days, gettext_lazy("For a week")),
            (0, gettext_lazy("No longer, since it has leaked")),
        ],
        coerce=lambda days: timedelta(days=int(days)),
        widget=UnfoldAdminSelectWidget,
    )


@admin.register(Webhook)
class WebhookAdmin(TenantOwnedAdmin):
    form = WebhookForm
    list_display = ("__str__", "destination", health_column, "last_error")
    list_filter = (HealthFilter, "disabled_reason")
    link_filters = ("failing_since",)
    search_fields = ("description", "destination")
    panel_template, panel_is_live = "admin/webhooks/page.html", True

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> Any:
        url = ("url",) if self.has_change_permission(request, obj) else ()
        return ("tenant", *url, "description", "event_types")

    def related_lists(self, row: Webhook) -> dict[str, str]:
        return {
            _("All sends"): list_url(WebhookSend, webhook__id__exact=row.pk),
            _("All attempts"): list_url(WebhookAttempt, webhook__id__exact=row.pk),
        }

    def panel_context(self, request: HttpRequest, row: Webhook) -> dict[str, Any]:
        sends = row.sends.order_by("-created_at", "-pk")[:_LATEST_SENDS]
        return {
            "sends": [(send, page_url(send, "do", "resend") * _can_resend(send)) for send in sends],
            "overlaps": row.previous_secret_expires_at and row.previous_secret_expires_at > timezone.now(),
        }

    def save_model(self, request: HttpRequest, obj: Webhook, form: Any, change: bool) -> None:
        with_content = may(Right.READ_TRANSCRIPTS, row=obj)
        values = {name: form.cleaned_data[name] for name in form.changed_data if name != "tenant"}
        if not change:
            obj.pk = endpoints.create_webhook(obj.tenant, with_content=with_content, **values).pk
        else:
            values["url"] = values.get("url") or None
            endpoints.change_webhook(obj, with_content=with_content, **values)
        if values["url"] and not with_content:
            messages.warning(
                request, _("Its events will not hold what was said, since you may not read that.")
            )
        obj.refresh_from_db()

    def response_add(self, request: HttpRequest, obj: Webhook, post_url_continue: Any = None) -> HttpResponse:
        return self._show_secret(request, obj)

    def delete_model(self, request: HttpRequest, obj: Webhook) -> None:
        endpoints.delete_webhook(obj)

    @RowAction(gettext_lazy("Send a test event"), "send", when=lambda webhook: webhook.enabled)
    def test(self, request: HttpRequest, webhook: Webhook) -> str:
        return _outcome(request, endpoints.send_test_event(webhook), 0)

    @RowAction(gettext_lazy("Enable"), "play_arrow", _MANAGE, lambda webhook: not webhook.enabled)
    def enable(self, request: HttpRequest, webhook: Webhook) -> str:
        endpoints.enable_webhook(webhook)
        return _("Enabled. Its waiting sends go now. Events from while it was disabled are not sent.")

    @RowAction(
        gettext_lazy("Rotate the secret"),
        "key",
        _MANAGE,
        confirm=gettext_lazy("The receiver must have the new secret before the old one stops signing."),
        form=RotationForm,
    )
    def rotate_secret(self, request: HttpRequest, webhook: Webhook, overlap: timedelta) -> HttpResponse:
        return self._show_secret(request, endpoints.rotate_secret(webhook, overlap))

    @RowAction(
        gettext_lazy("Disable"),
        "pause",
        _MANAGE,
        lambda webhook: webhook.enabled,
        confirm=gettext_lazy("Events that happen while it is disabled are never sent to it."),
        is_dangerous=True,
    )
    def disable(self, request: HttpRequest, webhook: Webhook) -> str:
        endpoints.disable_webhook(webhook)
        return _("Disabled.")

    def _show_secret(self, request: HttpRequest, webhook: Webhook) -> HttpResponse:
        """On a page of its own, because a flash message would put it in a cookie."""
        context = self.admin_site.each_context(request) | {"title": _("Signing secret"), "webhook": webhook}
        return as_outcome(TemplateResponse(request, "admin/webhooks/secret.html", context), page_url(webhook))


def _can_resend(send: WebhookSend) -> bool:
    return send.state != WebhookSend.State.EVENT_DELETED


def _outcome(request: HttpRequest, send: WebhookSend, attempts_before: int) -> str:
    """Waits a moment for the receiver's answer, unless there are many to send."""
    ended = send.attempts.exclude(outcome=WebhookAttempt.Outcome.UNKNOWN).order_by("created_at", "pk")
    wait_briefly(request, lambda: ended.count() > attempts_before)
    if not (new := list(ended[attempts_before:])):
        return Caution(_("It is waiting to be sent. Its state will show the result."))
    if new[-1].error:
        return Caution(_("It failed: %(cause)s") % {"cause": worded(new[-1].error)})
    return _("The receiver took it, and answered HTTP %(status)s.") % {"status": new[-1].status}


@admin.register(WebhookSend)
class WebhookSendAdmin(RecordAdmin):
    list_display = ("created_at", "webhook", "event_type", badge_column("state"), "failures", "due_at")
    list_filter = ("state",)
    list_select_related = ("webhook",)
    link_filters = ("webhook",)
    search_fields = ("event_id__exact",)
    search_help_text = gettext_lazy("The id of an event or a send")

    def related_lists(self, row: WebhookSend) -> dict[str, str]:
        return {_("Its attempts"): list_url(WebhookAttempt, send__id__exact=row.pk)}

    @RowAction(gettext_lazy("Resend"), "replay", when=_can_resend, in_bulk=True)
    def resend(self, request: HttpRequest, send: WebhookSend) -> str:
        before = send.attempts.exclude(outcome=WebhookAttempt.Outcome.UNKNOWN).count()
        return _outcome(request, endpoints.resend(send), before)


@admin.register(WebhookAttempt)
class WebhookAttemptAdmin(RecordAdmin):
    list_display = (
        "created_at",
        "webhook",
        badge_column("outcome"),
        "status",
        worded_column("error"),
        "duration_ms",
    )
    list_filter = ("outcome",)
    list_select_related = ("webhook",)
    link_filters = ("webhook", "send")
