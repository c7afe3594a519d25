from collections.abc import Callable

from django.urls import URLPattern, path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from config.sign_in import codes, joining, own_login, with_provider
from sessions_app.admin.common.scope import View


def sign_in_urls(for_staff: Callable[[View], View]) -> list[URLPattern]:
    def on_the_way_in(view: View) -> View:
        """These check for themselves how far the visitor has got."""
        return never_cache(sensitive_post_parameters()(view))

    return [
        path("join/", on_the_way_in(joining.open_link), name="join"),
        path("join/accept/", on_the_way_in(joining.invitation_page), name="invitation"),
        path("login/code/", on_the_way_in(codes.give_code), name="give_code"),
        path("login/enrol/", on_the_way_in(codes.enrol), name="enrol"),
        path("login/leave/", on_the_way_in(own_login.leave), name="leave"),
        path("login/link/", on_the_way_in(own_login.one_time_link), name="one_time_link"),
        path("login/oidc/", on_the_way_in(with_provider.begin), name="provider"),
        path("login/oidc/callback/", on_the_way_in(with_provider.callback), name="provider_callback"),
        path("security/", for_staff(own_login.security), name="security"),
        path("security/codes/", for_staff(codes.recovery_codes), name="recovery_codes"),
        path("security/codes/renew/", for_staff(codes.renew_codes), name="renew_codes"),
        path("security/turn-off/", for_staff(codes.turn_off), name="turn_off_factor"),
        path("security/unlink/", for_staff(with_provider.unlink), name="unlink_provider"),
    ]
