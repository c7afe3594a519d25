"""The pages of someone who was invited. Nothing is used up until they accept."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.forms import SetPasswordMixin
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminTextInputWidget

from config.sign_in.pages import go, refuse, show, token_in, user_of
from sessions_app.admin.common.forms import SecretInput
from sessions_app.admin.common.scope import still_due
from sessions_app.models import Membership, Tenant
from sessions_app.tenants import invitations
from sessions_app.tenants.api_keys import digest_of

NAME_CHARS = 64
HELD = "invitation"  # in the session: the digest of the link that was opened


class NewLoginForm(SetPasswordMixin, forms.Form):
    username = forms.CharField(label=gettext_lazy("Username"), widget=UnfoldAdminTextInputWidget)
    password1, password2 = SetPasswordMixin.create_password_fields()

    def __init__(self, tenant: Tenant, data: Any) -> None:
        super().__init__(data)
        self.user, self._ending = User(), invitations.login_name(tenant, "")
        name = self.fields["username"]
        name.help_text = _("It will end in %(ending)s.") % {"ending": self._ending}
        name.widget.attrs |= {
            "autocomplete": "username",
            "autocapitalize": "none",
            "data-ending": self._ending,
        }
        for field in (self.fields["password1"], self.fields["password2"]):
            field.widget, field.help_text = SecretInput(), ""

    def clean_username(self) -> str:
        chosen: str = User.normalize_username(self.cleaned_data["username"]).removesuffix(self._ending)
        refusal = _("Use up to %(count)d letters, digits and . + - _, without an @ of your own.")
        forms.RegexField(
            rf"\A[\w.+-]{{1,{NAME_CHARS}}}\Z", error_messages={"invalid": refusal % {"count": NAME_CHARS}}
        ).clean(chosen)
        self.user.username = chosen + self._ending
        return chosen + self._ending

    def clean(self) -> None:
        self.validate_passwords()
        self.validate_password_for_user(self.user)


def open_link(request: HttpRequest) -> HttpResponse:
    """The page's script sends what follows the link's `#`."""
    if request.method != "POST":
        return show(request, "link", _("Invitation"), sends_itself=True)
    request.session.pop(HELD, None)
    try:
        request.session[HELD] = invitations.require_open(digest_of(token_in(request))).digest
    except ValidationError as error:
        return unusable(request, error)
    return go("invitation")


def invitation_page(request: HttpRequest) -> HttpResponse:
    if still_due(request):
        return go("login", request.path)
    try:
        invitation = invitations.require_open(digest := held_invitation(request))
    except ValidationError as error:
        return unusable(request, error)
    is_post = request.method == "POST"
    form: forms.Form | None = None
    if request.user.is_authenticated:
        form = forms.Form(request.POST if is_post else None)
    elif settings.THROUGHLINE_PASSWORDS:
        form = NewLoginForm(invitation.tenant, request.POST if is_post else None)
    if form is not None and form.is_valid():
        try:
            return _accept(request, digest, form)
        except ValidationError as error:
            form.add_error(None, error)
    title = _("Join %(tenant)s") % {"tenant": invitation.tenant}
    return show(request, "invitation", title, form=form, invitation=invitation, next=request.path)


def held_invitation(request: HttpRequest) -> str:
    return str(request.session.get(HELD, ""))


def unusable(request: HttpRequest, error: ValidationError) -> HttpResponse:
    why = f"{error.messages[0]} {_('Ask whoever invited you for a new link.')}"
    return refuse(request, 410, _("This invitation cannot be used"), why)


def joined(request: HttpRequest, membership: Membership) -> HttpResponse:
    request.session.pop(HELD, None)
    names = {"tenant": membership.tenant, "user": membership.user}
    messages.success(request, _("You have joined %(tenant)s. Your username is %(user)s.") % names)
    return go("index")


def _accept(request: HttpRequest, digest: str, form: forms.Form) -> HttpResponse:
    if not isinstance(form, NewLoginForm):
        return joined(request, invitations.accept(digest, user_of(request)))
    form.user.set_password(form.cleaned_data["password1"])
    membership = invitations.accept(digest, form.user)
    auth.login(request, form.user, "django.contrib.auth.backends.ModelBackend")
    return joined(request, membership)
