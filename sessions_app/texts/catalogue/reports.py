from django.utils.translation import gettext_lazy as _

from sessions_app.rules.keep_warm import Reason
from sessions_app.texts.text import LABEL, Group, Text

GROUPS = [
    Group(
        _("Commands: model, status and usage"),
        [
            Text(
                "model_switched",
                _("From the next answer on, this chat uses %(model)s. The conversation is kept."),
                _("/model has switched the chat"),
            ),
            Text("model_how", _("Send /model and a number to switch."), _("In /model: below the list")),
            Text("model_mark_default", _("default"), _("In /model: beside the agent's own model"), LABEL),
            Text("model_mark_chosen", _("chosen here"), _("In /model: beside the chat's model"), LABEL),
            Text(
                "model_mark_gone",
                _("no longer available"),
                _("In /model: beside a model that is gone"),
                LABEL,
            ),
            Text(
                "model_only_one",
                _("This bot has only one model: %(model)s"),
                _("/model, when there is no choice"),
            ),
            Text(
                "model_fallback",
                _("For now the fallback %(model)s answers in its place."),
                _("In /model and /status, while a fallback answers"),
            ),
            Text("model_unknown", _("There is no such model."), _("/model names no model of the list")),
            Text(
                "model_gone", _("%(model)s is no longer available."), _("/model names a model that is gone")
            ),
            Text(
                "model_unpriced",
                _(
                    "%(model)s cannot be used, because this bot has a spending limit and its prices are "
                    "not set."
                ),
                _("/model names a model without prices, under a spending limit"),
            ),
            Text(
                "model_unsupported",
                _("This agent cannot change its model."),
                _("/model, with an agent that cannot switch"),
            ),
            Text("status_session", _("Session: %(title)s (%(id)s)"), _("In /status: the session")),
            Text("status_model", _("Model: %(model)s"), _("In /status: the model")),
            Text(
                "status_context",
                _("Context: about %(used)s of %(window)s tokens (%(percent)d%%)"),
                _("In /status: the context used"),
            ),
            Text(
                "status_context_no_window",
                _("Context: about %(used)s tokens"),
                _("In /status: the context, if the model's limit is unknown"),
            ),
            Text(
                "status_context_elsewhere",
                _("Context: managed by the agent itself"),
                _("In /status: the context, if the agent keeps it"),
            ),
            Text(
                "status_reset_idle",
                _("Resets: %(time)s, if you write nothing until then"),
                _("In /status: the next reset is for being idle"),
            ),
            Text(
                "status_reset_daily",
                _("Resets: %(time)s, at the daily reset"),
                _("In /status: the next reset is the daily one"),
            ),
            Text("status_reset_never", _("Resets: never by itself"), _("In /status: no reset is due")),
            Text(
                "status_answering",
                _("Answering now. Messages waiting: %(count)d"),
                _("In /status, during an answer"),
            ),
            Text(
                "usage_session",
                _(
                    "This session: %(total_tokens)s tokens (input %(input_tokens)s, output %(output_tokens)s,"
                    " cache read %(cache_read_tokens)s, cache write %(cache_write_tokens)s)"
                ),
                _("In /usage: this session"),
            ),
            Text(
                "usage_estimated",
                _("Some of these are estimates."),
                _("In /usage, if some counts are estimates"),
            ),
            Text("usage_chat", _("This chat in all: %(total)s tokens"), _("In /usage: the whole chat")),
        ],
    ),
    Group(
        _("Commands: keep-warm"),
        [
            Text("keepwarm_off", _("Keep-warm: off"), _("In /keepwarm and /status, when it is off")),
            Text("keepwarm_on", _("Keep-warm: on, %(state)s"), _("In /keepwarm and /status, when it is on")),
            Text("keepwarm_state_armed", _("armed"), _("A state in keepwarm_on"), LABEL),
            Text("keepwarm_state_waiting", _("waiting"), _("A state in keepwarm_on"), LABEL),
            Text("keepwarm_state_nudged", _("nudged"), _("A state in keepwarm_on"), LABEL),
            Text("keepwarm_state_stopped", _("stopped"), _("A state in keepwarm_on"), LABEL),
            Text(
                "keepwarm_next",
                _("Next check: %(next)s. No refresh after %(end)s."),
                _("Below that, if a check is due"),
            ),
            Text(
                "keepwarm_refreshes",
                _("Refreshes: %(count)d, the last at %(time)s"),
                _("Below that, after a refresh"),
            ),
            Text(
                "keepwarm_best_effort",
                _("This is best effort: the agent may compact an idle conversation first."),
                _("Below that, if the agent may compact first"),
            ),
            Text(
                "keepwarm_how",
                _("Send /keepwarm on, /keepwarm off or /keepwarm default."),
                _("/keepwarm with a word that it does not know"),
            ),
            Text(
                "keepwarm_staff_only",
                _("Only staff can turn keep-warm on in this chat."),
                _("A web chat's visitor sends /keepwarm on"),
            ),
            Text(
                "keepwarm_why_backend",
                _("the %(backend)s back end does not say when its cache expires"),
                _("A reason, in brackets after keepwarm_on"),
                LABEL,
            ),
            *(
                Text(
                    f"keepwarm_why_{one.value}",
                    one.label,
                    _("A reason, in brackets after keepwarm_on"),
                    LABEL,
                )
                for one in Reason
            ),
        ],
    ),
]
