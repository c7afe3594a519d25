from django.apps import AppConfig


class ChannelsConfig(AppConfig):
    name = "channels_app"
    verbose_name = "Platforms"

    def ready(self) -> None:
        from channels_app import upkeep  # noqa: F401
        from channels_app.accounts.allowance import old_counts
        from channels_app.accounts.log import expired_entries
        from channels_app.alerts import watching  # noqa: F401
        from channels_app.commands import (  # noqa: F401
            approvals,
            keep_warm,
            linking,
            memory,
            model,
            people,
            reports,
            switching,
            turns,
        )
        from channels_app.deliveries.outbox import ChannelOutbox
        from channels_app.deliveries.publishing import content_for_event
        from channels_app.erasure import CHANNELS_PART, expire_deliveries, expire_overheard, old_overheard
        from channels_app.future_times import correct_channel_times
        from channels_app.inbound.fetching import ChannelFetcher
        from sessions_app.attachments.fetcher import register_fetcher
        from sessions_app.conversations.outbox import register_outbox
        from sessions_app.erasure.footprint import PARTS
        from sessions_app.events.log import CONTENTS
        from sessions_app.future_times import CORRECTIONS
        from sessions_app.models import Event
        from sessions_app.retention.pruning import EXPIRED_RECORDS
        from sessions_app.retention.sweep import RETENTION_STEPS

        EXPIRED_RECORDS.extend((expired_entries, old_counts, old_overheard))
        RETENTION_STEPS.extend((expire_deliveries, expire_overheard))
        CORRECTIONS.append(correct_channel_times)
        PARTS.append(CHANNELS_PART)
        CONTENTS[Event.Type.MESSAGE_SENT] = content_for_event
        register_outbox(ChannelOutbox())
        register_fetcher(ChannelFetcher())
