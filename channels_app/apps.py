from django.apps import AppConfig


class ChannelsConfig(AppConfig):
    name = "channels_app"
    verbose_name = "Channels"

    def ready(self) -> None:
        from channels_app.commands import reports, switching, turns  # noqa: F401 (they register themselves)
        from channels_app.deliveries.outbox import ChannelOutbox
        from sessions_app.outbox import register_outbox

        register_outbox(ChannelOutbox())
