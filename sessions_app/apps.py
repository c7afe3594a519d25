from django.apps import AppConfig
from django.core import checks
from django.db.models.signals import post_migrate


class SessionsConfig(AppConfig):
    name = "sessions_app"
    verbose_name = "Throughline"

    def ready(self) -> None:
        from sessions_app.api.common.idempotency import expired_operator_requests, expired_requests
        from sessions_app.attachments.staging import abandoned_files
        from sessions_app.conversations.search import tool  # noqa: F401
        from sessions_app.conversations.search.sql import install_index
        from sessions_app.erasure.contacts import expired_erasures
        from sessions_app.events.live import publisher  # noqa: F401
        from sessions_app.events.log import expired_events
        from sessions_app.events.webhooks.queue import expired_sends
        from sessions_app.keep_warm import evaluation  # noqa: F401
        from sessions_app.keep_warm.planning import expired_gaps
        from sessions_app.models.submission import expired_submissions
        from sessions_app.retention.pruning import EXPIRED_RECORDS
        from sessions_app.tenants.logins import expired_sessions
        from sessions_app.tools.mcp.commands import check_setting
        from sessions_app.turns import slots  # noqa: F401

        checks.register(check_setting)
        post_migrate.connect(install_index, sender=self)
        EXPIRED_RECORDS.extend(
            [
                expired_events,
                expired_requests,
                expired_operator_requests,
                expired_gaps,
                expired_sends,
                expired_erasures,
                expired_submissions,
                expired_sessions,
                abandoned_files,
            ]
        )
