"""Checking that staff can get into the admin."""

from collections.abc import Iterator

from django.conf import settings

from config.ops.doctor.findings import Finding, Verdict
from config.ops.logins import address_of
from config.ops.terminal import command_line, some_of
from config.sign_in.identities import identities
from sessions_app.core.encryption import UnreadableSecret, decrypt
from sessions_app.models import SecondFactor

SIGN_IN = "sign-in"


def check_sign_in() -> Iterator[Finding]:
    """Says nothing where there are only passwords and nothing is wrong."""
    if settings.THROUGHLINE_OIDC_ISSUER:
        yield _check_provider()
    superusers = identities().filter(user__is_superuser=True, user__is_active=True)
    if not settings.THROUGHLINE_PASSWORDS and not superusers.exists():
        remedy = f"Run `{command_line('sign-in-link')} NAME`, open the link, and link the account."
        detail = "Passwords are off, and no superuser is linked to the provider."
        yield Finding(Verdict.FAILED, SIGN_IN, detail, remedy)
    factors = SecondFactor.objects.select_related("user").order_by("user__username")
    if names := [one.user.username for one in factors if not _is_readable(one)]:
        detail = f"SECRET_KEY cannot read the second factor of {some_of(names, 10)}."
        remedy = f"They can use a recovery code. Otherwise run `{command_line('reset-second-factor')} NAME`."
        yield Finding(Verdict.FAILED, SIGN_IN, detail, remedy)


def _check_provider() -> Finding:
    from config.sign_in import oidc

    issuer = settings.THROUGHLINE_OIDC_ISSUER
    callback = address_of("provider_callback")
    try:
        is_refused = oidc.refuses_our_client(callback)
    except oidc.ProviderProblem as problem:
        remedy = "Check THROUGHLINE_OIDC_ISSUER, and that the provider can be reached from here."
        return Finding(Verdict.FAILED, SIGN_IN, f"Cannot use {issuer}: {problem}", remedy)
    if is_refused:
        remedy = "Check THROUGHLINE_OIDC_CLIENT_ID and THROUGHLINE_OIDC_CLIENT_SECRET."
        return Finding(Verdict.FAILED, SIGN_IN, f"{issuer} refuses our client.", remedy)
    detail = f"{issuer} answers, and did not refuse our client. It must allow the redirect to {callback}"
    return Finding(Verdict.OK, SIGN_IN, detail)


def _is_readable(factor: SecondFactor) -> bool:
    try:
        decrypt(factor.encrypted_seed)
    except UnreadableSecret:
        return False
    return True
