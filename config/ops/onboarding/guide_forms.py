"""The guide's two forms. Like `init`, they work out what they can, and ask for the rest."""

from dataclasses import replace
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.utils.text import get_text_list
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import (
    UnfoldAdminIntegerFieldWidget,
    UnfoldAdminSelectWidget,
    UnfoldAdminTextInputWidget,
    UnfoldBooleanWidget,
)

from channels_app.accounts.health import is_about_credentials
from channels_app.admin.channel_form import PREFIX, ChannelForm, form_for, listening_fields, working_mode
from channels_app.models import Channel
from channels_app.models.channel import credentials_of
from channels_app.platforms.base import PlatformError
from channels_app.platforms.registry import is_hosted
from channels_app.platforms.telegram import webhook
from channels_app.platforms.telegram.identity import get_me
from config.ops.onboarding.addresses import base_url
from config.ops.onboarding.asking import unquoted
from config.ops.onboarding.bot import BOT_TOKEN, bot_api, channel_with
from config.ops.onboarding.model import (
    VENDORS,
    find_models_path,
    is_same_server,
    obvious_model,
    server_at,
    vendor_of,
)
from config.ops.onboarding.model_server import Listing, Unreachable
from sessions_app.admin.common.careful import CarefulForm
from sessions_app.admin.common.forms import SAVED, SecretInput
from sessions_app.backends.base import ModelSettings
from sessions_app.core.database import release_connection
from sessions_app.models import Agent
from sessions_app.models.model_fields import validate_api_key


class StepForm(CarefulForm):
    """It keeps a typed secret when something else is refused."""

    def __init__(self, *args: Any, page: str, **kwargs: Any) -> None:
        self.page, self.question_for = page, lambda form: ""
        super().__init__(*args, **kwargs)


class ModelStep(StepForm):
    api_key = forms.CharField(label=gettext_lazy("Model key"), required=False, widget=SecretInput)
    base_url = forms.CharField(
        label=gettext_lazy("Base URL"),
        required=False,
        max_length=490,
        widget=UnfoldAdminTextInputWidget,
        help_text=gettext_lazy(
            "Only for another OpenAI-compatible service, or a server of your own, such as "
            "http://localhost:11434/v1. The operator must allow an address on a private network."
        ),
    )
    model = forms.CharField(
        label=gettext_lazy("Model"),
        required=False,
        max_length=200,
        widget=UnfoldAdminTextInputWidget({"list": "models", "autocomplete": "off"}),
        help_text=gettext_lazy("Empty means the vendor's usual one, or else you get a list to choose from."),
    )

    chosen: ModelSettings
    listing: Listing | None = None

    class Meta:
        model = Agent
        fields = ()

    def __init__(self, *args: Any, stored: ModelSettings | None, **kwargs: Any) -> None:
        initial = {"base_url": stored.base_url, "model": stored.model} if stored else {}
        super().__init__(*args, initial=initial, **kwargs)
        self._stored_model, key = stored, self.fields["api_key"]
        key.help_text = _("A key from %(vendors)s is all it takes. A server of your own may need none.") % {
            "vendors": get_text_list([vendor.name for vendor in VENDORS], _("or"))
        }
        if stored and stored.api_key:
            key.widget.attrs["placeholder"] = SAVED

    def clean_api_key(self) -> str:
        if key := unquoted(self.cleaned_data["api_key"]):
            validate_api_key(key)
        return key

    def clean_base_url(self) -> str:
        typed = self.cleaned_data["base_url"]
        try:
            return str(typed and base_url(typed, _("Base URL")))
        except CommandError as error:
            raise ValidationError(str(error)) from None

    def clean(self) -> None:
        if self.errors:
            return
        server = self._server()
        release_connection()
        try:
            server, self.listing = find_models_path(server)
        except Unreachable as error:
            problem = _("The server cannot be reached: %(cause)s") % {"cause": error.cause}
            raise ValidationError({"base_url": problem}) from None
        if model := self.cleaned_data["model"] or obvious_model(server, self.listing):
            self.chosen = replace(server, model=model)
        elif self.listing.refuses_key and server.api_key:
            raise ValidationError(
                {"api_key": _("The server refused this key. Check that it is whole and current.")}
            )
        elif self.listing.refuses_key:
            raise ValidationError({"api_key": _("The server needs a key.")})
        elif self.listing.names:
            raise ValidationError({"model": _("The server has several models. Choose one.")})
        else:
            raise ValidationError({"model": _("The server lists no models. Check its URL, or name one.")})

    def _server(self) -> ModelSettings:
        """A stored key is never sent to another server, nor a new key to the server of another vendor."""
        key, url, stored = self.cleaned_data["api_key"], self.cleaned_data["base_url"], self._stored_model
        vendor = vendor_of(key)
        if stored and key and url == stored.base_url and vendor_of(stored.api_key) not in (None, vendor):
            url = ""
        if not url and vendor:
            return ModelSettings(vendor.backend, base_url=vendor.base_url, api_key=key)
        if not url and (key or not stored or stored.base_url):
            if key:
                raise ValidationError(
                    {"base_url": _("The key does not tell whose it is. Give its server's URL.")}
                )
            raise ValidationError({"api_key": _("Give a key, or the URL of a server that needs none.")})
        server = server_at(url, key, stored)
        if stored and not key and is_same_server(server, stored):
            return replace(server, api_key=stored.api_key)
        return server


class BotStep(StepForm, ChannelForm):
    take_over = forms.BooleanField(
        label=gettext_lazy("Take the bot over from that program"), required=False, widget=UnfoldBooleanWidget
    )

    is_taken, bot_name = False, ""

    @property
    def needed(self) -> list[forms.BoundField]:
        names = [PREFIX + one.name for one in credentials_of(self.platform_name) if one.required]
        return [field for field in self if field.name in (*names, "allowed_origins")]

    @property
    def optional(self) -> list[forms.BoundField]:
        return [field for field in self if field not in self.needed and field.name != "take_over"]

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        if self.errors or self.platform_name != "telegram":
            return values
        if problem := self._why_not_this_bot(values[f"{PREFIX}bot_token"], values["api_base"]):
            self.add_error(f"{PREFIX}bot_token", problem)
        return values

    def _why_not_this_bot(self, token: str, api_base: str) -> str:
        """Asked before saving, since a saved channel takes the bot's messages from whatever has them."""
        if not BOT_TOKEN.fullmatch(token):  # it may be another secret, pasted in the wrong place
            return _("That is not a bot token.")
        api = bot_api(token, api_base)
        release_connection()
        try:
            self.bot_name = get_me(api).name
            host = webhook.registered_host(api)
        except PlatformError as error:
            if is_about_credentials(error):
                return _("Telegram refused this token. Get it again from @BotFather.")
            return _("Telegram cannot be reached: %(cause)s") % {"cause": error.in_full}
        if channel_with(token, None):
            return _("Another channel already has this bot. Disable it, or make another bot.")
        self.is_taken = bool(host)
        if host and not self.cleaned_data["take_over"]:
            return _(
                "This bot's messages go to a program at %(host)s. Make another bot, or take it over."
            ) % {"host": host}
        return ""


def bot_step(platform: str) -> type[BotStep]:
    mode = working_mode(platform)
    asked = [one for one in credentials_of(platform) if one.only_in in (None, mode) and not one.generated]
    names = [PREFIX + one.name for one in asked if any(other.required for other in asked)]
    form: Any = type(BotStep)("PlatformStep", (BotStep, form_for(platform)), {})  # type: ignore[misc]
    widgets: Any = {
        "api_base": UnfoldAdminTextInputWidget,
        "group_replies": UnfoldAdminSelectWidget,
        "group_context": UnfoldAdminIntegerFieldWidget,
    }
    fields = [*names, "api_base", *listening_fields(platform), "take_over"]
    if is_hosted(platform):
        fields = ["allowed_origins", "turns_per_day", "take_over"]
        widgets["turns_per_day"] = UnfoldAdminIntegerFieldWidget
    return forms.modelform_factory(Channel, form, fields, widgets=widgets)  # type: ignore[return-value]
