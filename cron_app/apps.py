from django.apps import AppConfig


class CronConfig(AppConfig):
    name = "cron_app"
    verbose_name = "Scheduled jobs"
