"""Checking a channel's credentials, and whether messages can reach it."""

from django.conf import settings

from channels_app.accounts import health
from channels_app.models import Channel
from config.ops.doctor.findings import LOST_KEY_REMEDY, Finding, Verdict, remedy_for_private_address
from config.ops.doctor.services import how_to_start
from sessions_app.models.changes import readable_secret


def check_channel(channel: Channel) -> Finding:
    subject = f"channel {channel.tenant.slug}/{channel.slug}"
    check = health.check_channel(channel)
    channel.refresh_from_db()
    if not check.ok:
        return Finding(Verdict.FAILED, subject, check.detail, _remedy_for_failed_check(channel, check.detail))
    verdict, obstacle, remedy = _check_receiving(channel)
    return Finding(verdict, subject, f"{check.detail} {obstacle}".rstrip(), remedy)


def _remedy_for_failed_check(channel: Channel, detail: str) -> str:
    if readable_secret(channel, "credentials") is None:
        return LOST_KEY_REMEDY
    if "THROUGHLINE_PRIVATE_HOSTS" in detail:
        return remedy_for_private_address()
    if channel.unhealthy_since:
        return f"Get valid credentials from {channel.platform}, and set them in the tenant file or the admin."
    return "Check that the platform can be reached from here, and the channel's api_base and HTTPS_PROXY."


def _check_receiving(channel: Channel) -> tuple[Verdict, str, str]:
    """Whether messages can reach the channel: the verdict, the problem and its remedy."""
    if not channel.enabled:
        return Verdict.WARNING, "It is disabled.", "Set its `enabled` to true."
    if channel.mode == Channel.Mode.WEBHOOK and not settings.THROUGHLINE_PUBLIC_URL:
        remedy = "Set it to the server's public address, or use `mode: connect` if the platform has it."
        return Verdict.WARNING, "It waits for webhooks, and THROUGHLINE_PUBLIC_URL is not set here.", remedy
    if (state := health.connection_state(channel)) in (None, "connected"):
        return Verdict.OK, "", ""
    obstacle = f"It gets no messages: {state}"
    if state == "no connector is running":
        return Verdict.FAILED, f"{obstacle}.", how_to_start("connect")
    if channel.connection.error:
        remedy = (
            "Remove that cause, or restart the server if its settings are older. It reconnects by itself."
        )
        return Verdict.FAILED, obstacle, remedy
    return Verdict.WARNING, f"{obstacle}.", "Run this again in a few seconds."
