"""The admin's page for logging a Weixin bot in by QR code."""

import segno
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.accounts.weixin_login import begin_login, continue_login, decrypt_login, encrypt_login
from channels_app.models import Channel
from channels_app.platforms.weixin.adapter import WeixinAdapter
from channels_app.platforms.weixin.login import UNDER_WAY, WANTS_CODE, Login, State
from sessions_app.admin.common.base import StaffAdmin
from sessions_app.admin.common.scope import actor_of
from sessions_app.admin.common.sentences import worded
from sessions_app.core.errors import Suspended
from sessions_app.models.changes import readable_secret
from sessions_app.tenants.audit import audit

_STATE_TEXTS = {
    State.WAITING: gettext_lazy("Scan this code with WeChat."),
    State.SCANNED: gettext_lazy("The code was scanned. Confirm on the phone."),
    State.NEEDS_CODE: gettext_lazy("Enter the number that WeChat shows on the phone."),
    State.CHECKING_CODE: gettext_lazy("Checking the number."),
    State.WRONG_CODE: gettext_lazy(
        "That number did not match. Enter the one that WeChat shows on the phone."
    ),
    State.BLOCKED: gettext_lazy("Too many wrong numbers were entered. Wait a while, then get a new code."),
    State.ALREADY_BOUND: gettext_lazy(
        "WeChat says that this account is already connected, and gave no new login."
    ),
    State.EXPIRED: gettext_lazy("The code has expired. Get a new one."),
    State.FAILED: gettext_lazy("The login failed, and the channel was not changed."),
    State.CONFIRMED: gettext_lazy("The bot is logged in. Write to it in WeChat."),
}


class WeixinLoginPages(StaffAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [self.row_url("weixin-login", self.weixin_login_view, "weixin_login"), *super().get_urls()]

    def weixin_login_view(self, request: HttpRequest, channel: Channel) -> HttpResponse:
        if channel.platform != WeixinAdapter.platform:
            raise Http404
        if not self.has_change_permission(request, channel):
            raise PermissionDenied
        login = decrypt_login(channel, request.session.get(_session_key(channel), ""))
        if request.method in ("GET", "HEAD"):
            # show "logged in" only once, since the login can expire
            if login and login.state is State.CONFIRMED:
                del request.session[_session_key(channel)]
            return self._login_page(request, channel, login)
        if request.method != "POST":
            return HttpResponseNotAllowed(["GET", "HEAD", "POST"])
        result = _take_step(request, channel, login)
        # A poll that found nothing must not overwrite what another request did while it waited.
        if result and result != login:
            request.session[_session_key(channel)] = encrypt_login(channel, result)
            if result.state is State.CONFIRMED:
                audit(actor_of(request), "log_in", channel)
        return HttpResponseRedirect(request.path)

    def _login_page(self, request: HttpRequest, channel: Channel, login: Login | None) -> HttpResponse:
        context = {
            **self.admin_site.each_context(request),
            "title": _("Log %(channel)s in to Weixin") % {"channel": channel},
            "opts": self.opts,
            "original": channel,
            "has_token": "bot_token" in (readable_secret(channel, "credentials") or {}),
        }
        if login:
            context |= {
                "state": login.state,
                "words": _STATE_TEXTS[login.state],
                "problem": worded(login.problem),
                "qr_code": _svg(login.qr_content) if login.state is State.WAITING else "",
                "is_under_way": login.state in UNDER_WAY,
                "wants_code": login.state in WANTS_CODE,
            }
        return TemplateResponse(request, "admin/channels/weixin_login.html", context)


def _take_step(request: HttpRequest, channel: Channel, login: Login | None) -> Login | None:
    if channel.tenant.suspended_at:
        messages.error(request, worded(Suspended.DETAIL))
        return login
    step = request.POST.get("step")
    if step == "begin":
        return begin_login(channel)
    if login and step in ("poll", "verify"):
        return continue_login(
            channel, login, request.POST.get("verify_code", "") if step == "verify" else None
        )
    return login


def _session_key(channel: Channel) -> str:
    return f"weixin_login:{channel.pk}"


def _svg(content: str) -> str:
    # The white background keeps it scannable in the dark theme.
    return mark_safe(segno.make_qr(content).svg_inline(scale=6, light="#fff", title=_("QR code")))
