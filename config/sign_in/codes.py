"""The pages of the second factor: giving a code, setting up an app, and recovery codes."""

import json
import re
from contextlib import suppress
from typing import Any

import segno
from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminTextInputWidget

from config.sign_in.pages import (
    ask_to_log_in_again,
    asking_first,
    freshly_logged_in,
    go,
    go_on,
    show,
    user_of,
)
from sessions_app.admin.common.actions import next_url
from sessions_app.admin.common.scope import still_due
from sessions_app.core.encryption import UnreadableSecret, decrypt, encrypt
from sessions_app.models import SecondFactor
from sessions_app.tenants import second_factor
from sessions_app.tenants.logins import PASSED_FACTOR, is_fresh
from sessions_app.tenants.second_factor import Due

_NEW_KEY, _NEW_CODES = "new_factor_key", "new_recovery_codes"  # in the session, encrypted
_FEW_CODES = 3


class CodeForm(forms.Form):
    code = forms.CharField(
        label=gettext_lazy("Code"),
        max_length=100,
        widget=UnfoldAdminTextInputWidget({"autocomplete": "one-time-code", "autocapitalize": "none"}),
    )


def give_code(request: HttpRequest) -> HttpResponse:
    if still_due(request) is not Due.CODE:
        return go_on(next_url(request))
    form = CodeForm(request.POST or None)
    form.fields["code"].widget.attrs["autofocus"] = True
    if form.is_valid():
        try:
            factor = second_factor.check_code(user_of(request), form.cleaned_data["code"])
        except ValidationError as error:
            form.add_error("code", error)
        else:
            _pass(request, factor)
            if (left := second_factor.recovery_codes_left(factor.user)) <= _FEW_CODES:
                advice = _("Recovery codes left: %(count)d. Make new ones under Sign-in and security.")
                messages.warning(request, advice % {"count": left})
            return go_on(next_url(request))
    return show(request, "code", _("Second factor"), form=form)


def enrol(request: HttpRequest) -> HttpResponse:
    """Open also to someone who has no right until they have done this."""
    if not (still_due(request) is Due.ENROLMENT or admin.site.has_permission(request)):
        return go("login", request.get_full_path())
    if not is_fresh(request.session):
        return ask_to_log_in_again(request, request.get_full_path())
    user, form = user_of(request), CodeForm(request.POST or None)
    if not (key := _kept(request, _NEW_KEY)):
        _keep(request, _NEW_KEY, key := second_factor.new_key())
    if form.is_valid():
        try:
            factor, codes = second_factor.enrol(user, key, form.cleaned_data["code"])
        except ValidationError as error:
            form.add_error("code", error)
        else:
            del request.session[_NEW_KEY]
            _pass(request, factor)
            _keep(request, _NEW_CODES, codes)
            return go("recovery_codes", next_url(request))
    picture = segno.make_qr(second_factor.app_uri(user, key))
    return show(
        request,
        "enrol",
        _("Set up a second factor"),
        form=form,
        key=" ".join(re.findall("....", key)),
        picture=mark_safe(picture.svg_inline(scale=4, light="#fff", title=_("QR code"))),
        is_required=still_due(request) is Due.ENROLMENT,
    )


def recovery_codes(request: HttpRequest) -> HttpResponse:
    """Shown until the person says that they have saved them, so that a reload loses nothing."""
    if request.method != "POST" and is_fresh(request.session) and (codes := _kept(request, _NEW_CODES)):
        return show(request, "recovery_codes", _("Recovery codes"), codes="\n".join(codes))
    request.session.pop(_NEW_CODES, None)
    return go_on(next_url(request)) if next_url(request) else go("security")


@freshly_logged_in
@asking_first(gettext_lazy("Make new recovery codes"), gettext_lazy("Your earlier ones stop working."))
def renew_codes(request: HttpRequest) -> HttpResponse:
    factor = get_object_or_404(SecondFactor, user=request.user)
    _keep(request, _NEW_CODES, second_factor.renew_recovery_codes(factor.user))
    return go("recovery_codes")


@freshly_logged_in
@asking_first(gettext_lazy("Turn off the second factor"), gettext_lazy("Logging in will need no code."))
def turn_off(request: HttpRequest) -> HttpResponse:
    try:
        second_factor.remove(user_of(request))
    except ValidationError as error:
        messages.error(request, error.messages[0])
    else:
        messages.success(request, _("The second factor is off."))
    return go("security")


def _pass(request: HttpRequest, factor: SecondFactor) -> None:
    request.session.cycle_key()  # whoever has the cookie from before the code gains nothing
    request.session[PASSED_FACTOR] = factor.pk


def _keep(request: HttpRequest, name: str, value: object) -> None:
    request.session[name] = encrypt(json.dumps(value))


def _kept(request: HttpRequest, name: str) -> Any:
    with suppress(KeyError, UnreadableSecret):
        return json.loads(decrypt(request.session[name]))
    return None
