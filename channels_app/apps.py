from django.apps import AppConfig


class ChannelsConfig(AppConfig):
    name = "channels_app"
    verbose_name = "Channels"

    def ready(self) -> None:
        from channels_app.commands import new  # noqa: F401 (registers itself)
        from channels_app.deliveries.outbox import ChannelOutbox
        from sessions_app.outbox import register_outbox

        register_outbox(ChannelOutbox())
