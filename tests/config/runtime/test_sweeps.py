import pytest

from config.celery import SWEEP_SECONDS, app
from tests.support.plans import indexes_used, queries_of
from tests.support.unscoped import unscoped

# The index for each of a sweep's queries, in order. Where there is a set, any of them will do.
INDEXES = {
    "sessions_app.tasks.sweep_expired_sessions": ["session_due"],
    "sessions_app.tasks.sweep_turns": ["turn_due", "turn_due", "all of turn_parked"],
    # Both hold only the head of each chat's line. PostgreSQL takes the second while the table is small.
    "channels_app.tasks.sweep_deliveries": [{"delivery_due", "all of one_delivery_at_a_time_per_chat"}],
    "cron_app.tasks.sweep_jobs": ["job_due"],
    "cron_app.tasks.sweep_runs": ["run_due"],
    "sessions_app.tasks.sweep_keep_warm": ["keep_warm_due"],
    "channels_app.tasks.sweep_channels": ["channel_due", "album_by_age", "alert_chat_due"],
    "sessions_app.tasks.sweep_webhooks": ["webhook_send_due"],
    "sessions_app.tasks.sweep_erasures": ["erasure_due"],
    "sessions_app.tasks.sweep_remote_copies": ["remote_by_session"],
    "channels_app.tasks.sweep_previews": ["preview_due"],
}


@pytest.mark.parametrize("sweep", SWEEP_SECONDS)
def test_a_sweep_with_nothing_due_only_looks_in_its_indexes(api, sweep):
    api.say("hello")

    queries = queries_of(lambda: unscoped(app.tasks[sweep]))

    assert len(queries) == len(INDEXES[sweep]), queries
    for sql, index in zip(queries, INDEXES[sweep], strict=True):
        assert indexes_used(sql) & ({index} if isinstance(index, str) else index), sql
