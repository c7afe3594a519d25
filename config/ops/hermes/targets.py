"""Finding the chat that a job posts in. hermes-agent's fallback to a "home chat" is not supported."""

from dataclasses import replace
from typing import Any

from config.ops.hermes.channels import as_routed
from config.ops.hermes.origins import Place, platform_named, read_place
from config.ops.hermes.run import Run
from config.ops.hermes.values import Skip, text
from cron_app.origins import Origin
from sessions_app.models import Chat


def targets_of(job: dict[str, Any]) -> list[str]:
    """The job's targets, with its own origin first. Empty if its results stay local."""
    given = job.get("deliver")
    typed = ",".join(map(text, given)) if isinstance(given, list) else text(given)
    targets = [one.strip() for one in typed.split(",") if one.strip().lower() not in ("", "local")]
    return sorted(targets, key=lambda one: one.lower() != "origin")


def place_of(target: str, origin: Place) -> Place:
    platform, _, address = (part.strip() for part in target.partition(":"))
    if not address:
        if platform.lower() != "origin" and not (
            origin.platform and platform_named(platform) == origin.platform
        ):
            raise Skip("It was sent to a home chat, which Throughline does not have.")
        if not (origin.platform and origin.chat_id):
            raise Skip("hermes-agent did not record the chat that it came from.")
        return origin
    # Of the supported platforms, only this one has a colon inside its ids.
    chat_id, _, thread_id = (
        (address, "", "") if platform.lower() == "wecom_callback" else address.partition(":")
    )
    place = read_place({"platform": platform, "chat_id": chat_id, "thread_id": thread_id})
    return origin if (place.chat, place.thread_id) == (origin.chat, origin.thread_id) else place


def lock_origin(run: Run, place: Place) -> Origin:
    channel = run.channels.serving(place)
    if channel:
        place = replace(place, chat_type=place.chat_type or _chat_type(run, channel.slug, place))
    if channel is None or run.channels.serving(place) is None:
        raise Skip(f"No channel here can post in its {place.platform or 'unnamed'} chat.")
    thread_id, member_id = as_routed(channel, place)
    return Origin(
        run.channels.lock_chat(replace(place, thread_id=thread_id, member_id=member_id)), place.thread_id
    )


def _chat_type(run: Run, channel: str, place: Place) -> str:
    """A job does not record its chat's type, and a target may be a chat's name instead of its id."""
    here = Chat.objects.filter(tenant=run.tenant, channel=channel, external_id=place.chat_id)
    types = run.routes.chat_types.get(place.chat) or set(here.values_list("chat_type", flat=True))
    if len(types) == 1:
        return min(types)
    if not place.type_by_id:
        raise Skip("No session shows whether its chat is a direct one or a group.")
    return place.type_by_id
