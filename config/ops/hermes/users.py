"""Importing paired users."""

from channels_app.models import Channel, ChannelUser
from config.ops.hermes import ledger
from config.ops.hermes.channels import is_foreign_user_id
from config.ops.hermes.origins import Place, platform_named
from config.ops.hermes.run import Run
from config.ops.hermes.values import Skip, fields, text

_KIND = "paired users"


def import_users(run: Run) -> None:
    places = {
        (platform_named(platform), text(user_id)): text(fields(details).get("user_name"))
        for platform, user_id, details in run.home.approved
    }
    for (platform, user_id), user_name in places.items():
        with run.report.skipping(_KIND, f"{platform} {user_id}"), run.step():
            _import_user(run, Place(platform, user_id=user_id, user_name=user_name))


def _import_user(run: Run, place: Place) -> None:
    channel = run.channels.serving(place)
    if channel is None:
        raise Skip("Throughline does not have this platform.")
    if is_foreign_user_id(place):
        raise Skip("The id is not a Feishu open_id (ou_…), so they have to pair again.")
    name = ("user", channel.pk, place.user_id)
    if ledger.recorded(run.tenant.pk, *name):
        run.report.known[_KIND] += 1
        return
    if (user := run.channels.user(place)) is None:
        raise Skip("The id is empty.")
    if user.status == ChannelUser.Status.BLOCKED:
        raise Skip("They are blocked here.")
    # Not `access.set_status`, which would send a message to a user who was refused here.
    user.set_status(ChannelUser.Status.APPROVED)
    ledger.record(user, *name)
    run.report.brought[_KIND] += 1
    if channel.access == Channel.Access.OPEN:
        what = (
            f"The {channel.slug} channel lets everyone talk. To admit only these, set its access to pairing."
        )
        run.report.note(_KIND, f"{place.platform} {place.user_id}", what)
