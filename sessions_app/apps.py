from django.apps import AppConfig
from django.core import checks


class SessionsConfig(AppConfig):
    name = "sessions_app"
    verbose_name = "Conversations"

    def ready(self) -> None:
        from sessions_app.tools.mcp.commands import check_setting

        checks.register(check_setting)
