"""The pages of chats and incoming messages, with the actions for taking a chat over."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminRadioSelectWidget

from channels_app.admin.approval_cards import cards_of
from channels_app.admin.session_lists import ChannelFilter
from channels_app.admin.trail import explanation_of, trail_context
from channels_app.alerts.configure import save_alert_chat
from channels_app.deliveries.staff_actions import send
from channels_app.models import Channel, LogEntry
from channels_app.models.alert import AlertChat, can_notify
from channels_app.models.channel import API_SERVER
from sessions_app.admin.common.actions import Caution, RowAction
from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.display import badge, badge_column, list_url, page_url, said_column
from sessions_app.admin.common.forms import FilesField, MessageField
from sessions_app.admin.common.searching import has_words
from sessions_app.admin.memories import READ_AND_OPERATE, FactForm, facts_card
from sessions_app.api.common.bodies import body_limit
from sessions_app.attachments.staging import staging
from sessions_app.backends.base import File
from sessions_app.conversations import takeover
from sessions_app.conversations.approvals import pending_approvals
from sessions_app.conversations.chains.controls import reset_chat
from sessions_app.conversations.memory.scope import facts_seen_from
from sessions_app.conversations.model_change import choose_model
from sessions_app.conversations.model_choice import agent_in, chosen_model, offered_models
from sessions_app.conversations.people import by_staff
from sessions_app.conversations.people.persons import with_linked
from sessions_app.core.errors import WrongState
from sessions_app.models import Attachment, Chat, Contact, InboundMessage, Message, Session
from sessions_app.models.named_model import OWN_MODEL
from sessions_app.tenants.staff import Right


class AnswerForm(forms.Form):
    text = MessageField(gettext_lazy("Answer as a person"), required=False)
    uploads = FilesField(gettext_lazy("Pictures or files"))

    def clean(self) -> None:
        if not (self.errors or self.cleaned_data["text"] or self.cleaned_data["uploads"]):
            self.add_error("text", _("Write an answer, or choose files that are within the size limit."))


class ModelChoiceForm(forms.Form):
    do_not_call_in_templates = True  # a button looks at the class, which cannot be made without its chat

    slug = forms.ChoiceField(
        label=gettext_lazy("Model"), choices=[(OWN_MODEL, OWN_MODEL)], widget=UnfoldAdminRadioSelectWidget
    )

    def __init__(self, *args: Any, chat: Chat) -> None:
        super().__init__(*args)
        self.initial["slug"] = chosen_model(chat)
        titles = {slug: chat.agent.using(slug).model_title for slug in offered_models(chat.agent)}
        titles[OWN_MODEL] += f" – {_('default')}"
        self.fields["slug"].choices = titles  # type: ignore[attr-defined]


class OwnChannelFilter(ChannelFilter):
    column = "channel"


@admin.register(Chat)
class ChatAdmin(RecordAdmin):
    list_display = ("__str__", "channel", "chat_type", "thread_id", "agent", "answered_by", "created_at")
    list_filter = (OwnChannelFilter, "chat_type")
    list_select_related = ("agent",)
    link_filters = ("paused_at",)
    search_fields = ("name", "person_name", "external_id", "=id")
    readonly_fields = ("session_key",)
    transcript_fields = ("next_title",)
    panel_template, panel_is_live, folds_fields = "admin/conversations/chat.html", True, True

    def search_text(self, request: HttpRequest, rows: QuerySet, typed: str) -> Any:
        """Also finds the groups in which a person of that name wrote."""
        people = with_linked(Contact.objects.filter(has_words("name", typed)))
        wrote_in = InboundMessage.objects.filter(sender__in=people).values("chat_id")
        return super().search_text(request, rows, typed) | rows.filter(pk__in=wrote_in)

    @admin.display(description=gettext_lazy("Session key"))
    def session_key(self, chat: Chat) -> str:
        return chat.address.session_key

    @admin.display(description=gettext_lazy("Answered by"))
    def answered_by(self, chat: Chat) -> str:
        if chat.asked_by:
            return badge("waiting")
        return (chat.taken_over_by or badge("paused")) if chat.paused_at else _("the bot")

    def related_lists(self, row: Chat) -> dict[str, str]:
        current = row.sessions.filter(archived_at=None).only("pk").first()
        return ({_("Its open session"): page_url(current)} if current else {}) | {
            **({_("Its person"): page_url(Contact(pk=row.writer_id))} if row.writer_id else {}),
            _("All its sessions"): list_url(Session, chat__id__exact=row.pk),
            _("Inbox"): reverse("admin:inbox"),
        }

    def panel_context(self, request: HttpRequest, row: Chat) -> dict[str, Any]:
        log = LogEntry.objects.filter(
            channel__tenant_id=row.tenant_id, channel__slug=row.channel, chat_id=row.external_id
        )
        # The API's channel has no deliveries, so a person's answers are only in the history.
        notes = Message.objects.filter(session__chat=row, role=Message.Role.NOTE)
        more = {"note": notes} if row.platform == API_SERVER else {}
        return trail_context(request, row.inbound_messages.all(), log, row.deliveries.all(), **more) | {
            "cards": cards_of(pending_approvals().filter(turn__session__chat=row)),
            **facts_card(row, facts_seen_from(row)),
            "chosen_model": agent_in(row).model_title if len(offered_models(row.agent)) > 1 else "",
            "answer_form": AnswerForm(),
            "answer_url": page_url(row, "do", "answer"),
        }

    @RowAction(
        gettext_lazy("Take over"), "support_agent", when=lambda chat: chat.asked_by or not chat.paused_at
    )
    def take_over(self, request: HttpRequest, chat: Chat) -> str:
        if not takeover.pause(chat, request.user.get_username()):
            raise WrongState("chat_paused", _("A colleague has just taken it over."))
        return _("The bot is paused in this chat until you hand it back.")

    @RowAction(gettext_lazy("Hand back"), "smart_toy", when=lambda chat: chat.paused_at, in_bulk=True)
    def hand_back(self, request: HttpRequest, chat: Chat) -> str:
        takeover.unpause(chat)
        if chat.asked_by:
            return _("The chat was told that no person can join. The bot answers from the next message on.")
        return _("The bot knows what was said, and answers from the next message on.")

    @RowAction(gettext_lazy("Send"), "send", form=AnswerForm, has_button=False)
    def answer(self, request: HttpRequest, chat: Chat, text: str, uploads: list[File]) -> str:
        # A body past the limit is cut short, and its last file would be missing or incomplete.
        is_cut = int(request.headers.get("Content-Length") or 0) > body_limit(request.path_info)
        if is_cut or sum(len(one.content) for one in uploads) > settings.THROUGHLINE_MAX_ATTACHMENT_BYTES:
            limit = {"limit": filesizeformat(settings.THROUGHLINE_MAX_ATTACHMENT_BYTES)}
            raise WrongState(
                "too_large", _("Nothing was sent: together the files are over %(limit)s.") % limit
            )
        with staging(chat.tenant_id) as stage:
            ids = [stage.add(one, Attachment.Origin.UPLOAD).pk for one in uploads]
            parts = send(chat, text, author=request.user.get_username(), upload_ids=ids)
        if parts and Channel.of(chat).health.is_failing:
            return Caution(
                _("The channel is failing, so this may not arrive. The trail will show if it does.")
            )
        if not chat.paused_at:
            return Caution(
                _("It is on its way, but the chat is with the bot, which answers the next message.")
            )
        return (
            _("It is on its way.")
            if parts
            else _("Stored. This chat's caller reads it from the conversation.")
        )

    @RowAction(gettext_lazy("Add a fact"), "add", READ_AND_OPERATE, form=FactForm, has_button=False)
    def remember(self, request: HttpRequest, chat: Chat, text: str) -> str:
        by_staff.teach(chat, text)
        return _("Added. The bot has it from the next session on.")

    @RowAction(
        gettext_lazy("Change the model"),
        "neurology",
        when=lambda chat: len(offered_models(chat.agent)) > 1,
        form=ModelChoiceForm,
        form_options=lambda chat: {"chat": chat},
    )
    def change_model(self, request: HttpRequest, chat: Chat, slug: str) -> str:
        choose_model(chat, slug)
        done = _("From the next answer on, this chat uses %(model)s. The conversation is kept.")
        return done % {"model": agent_in(chat).model_title}

    @RowAction(
        gettext_lazy("Send alerts here"),
        "notifications",
        (Right.MANAGE,),
        when=lambda chat: can_notify(chat.platform),
        confirm=gettext_lazy(
            "Everyone in this chat will be told when a bot breaks or the budget runs low. "
            "It replaces any earlier chat for alerts."
        ),
    )
    def send_alerts(self, request: HttpRequest, chat: Chat) -> HttpResponse:
        address = {"chat_id": chat.external_id, "chat_type": chat.chat_type, "thread_id": chat.thread_id}
        alerts = AlertChat(tenant=chat.tenant, channel=Channel.of(chat), **address)
        save_alert_chat(alerts)
        self.message_user(request, _("Alerts now go to this chat. Send a test to be sure."))
        return HttpResponseRedirect(page_url(alerts))

    @RowAction(
        gettext_lazy("Reset"),
        "restart_alt",
        confirm=gettext_lazy("This archives the chat's open session, as /new does."),
    )
    def reset(self, request: HttpRequest, chat: Chat) -> str:
        if reset_chat(chat):
            return _("The session is archived. The next message starts a new one.")
        return Caution(_("There was no open session to reset. The next message starts a new one."))


@admin.register(InboundMessage)
class InboundMessageAdmin(RecordAdmin):
    list_display = ("created_at", "chat", "sender", said_column("text"), badge_column("state"), "refusal")
    list_filter = ("state", "refusal")
    list_select_related = ("chat", "sender")
    said_field = "text"
    readonly_fields = ("what_became_of_it",)
    transcript_fields = ("text", "label", "reply")

    @admin.display(description=gettext_lazy("What became of it"))
    def what_became_of_it(self, message: InboundMessage) -> str:
        return explanation_of(message)
