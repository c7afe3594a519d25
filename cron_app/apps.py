from django.apps import AppConfig


class CronConfig(AppConfig):
    name = "cron_app"
    verbose_name = "Scheduled jobs"

    def ready(self) -> None:
        from cron_app import agent_access, commands  # noqa: F401 (they register themselves)
        from cron_app.runs import outcomes  # noqa: F401
