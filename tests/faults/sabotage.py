"""manage.py with one of the product's safeguards taken out, to show that the checker notices."""

import os
import random
import sys
from dataclasses import replace


def no_dedupe():
    from channels_app.inbound import admit

    admit._dedupe_digest = lambda *_: None


def acknowledge_unstored():
    from django.http import HttpResponse

    from channels_app.inbound import webhooks

    webhooks.problem_response = lambda error: HttpResponse()


def reverse_order():
    from sessions_app.turns import claim

    move = claim._move_into_history
    claim._move_into_history = lambda session, turn, inbound: move(session, turn, inbound[::-1])


def wrong_chat():
    from channels_app.deliveries import sending

    true = sending.destination_of
    sending.destination_of = lambda *given: (
        replace(true(*given), chat_id="100") if random.random() < 0.02 else true(*given)
    )


def forget_sends():
    from channels_app.deliveries import sending

    send = sending._send

    def forgetfully(*given):
        result = send(*given)
        return replace(result, outcome=sending.Outcome.RETRY) if random.random() < 0.02 else result

    sending._send = forgetfully


def uncounted_runs():
    from cron_app.models import Job

    Job.has_runs_left = property(lambda job: job.run_count <= (job.repeat or 0))


def keep_previews():
    from channels_app.deliveries.previews import stored

    stored._ask_platform = lambda *_: stored.SendResult(stored.Outcome.SENT)


def ignore_denials():
    from sessions_app.turns.tools import toolbox

    seek = toolbox.seek_approval
    toolbox.seek_approval = lambda *given, **options: seek(*given, **options) and ""


def drop_files():
    from channels_app.deliveries import calling

    calling.Call._send_file = lambda *_: calling.SendResult(calling.Outcome.SENT)


def no_fallback():
    from sessions_app.tenants import fallbacks

    fallbacks.calls_for_fallback = lambda error: False


SABOTAGES = {
    one.__name__: one
    for one in (
        *(no_dedupe, acknowledge_unstored, reverse_order, wrong_chat, forget_sends, uncounted_runs),
        *(keep_previews, ignore_denials, drop_files, no_fallback),
    )
}

if __name__ == "__main__":
    import django

    from config.cli import main

    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    for name in sys.argv.pop(1).split(","):
        SABOTAGES[name]()
    main()
