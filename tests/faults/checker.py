"""Judges a run by its record alone. Each check yields (kind of breach, details)."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from tests.faults.record import END, NEW, ROGUE, SLOW, chat_of, tokens

RESUME_SECONDS = 45
ACKNOWLEDGE_SECONDS = 3  # Feishu's limit, the shortest
_UNRECORDED_SECONDS = 3  # for how long after a send its worker may not yet have stored the outcome
_LOST_WORKER = ("kill worker", "freeze worker")
_NEW_REPLY, _NOTICE, _APOLOGY = "starts a new one", "reset automatically", "Sorry, I could not answer"
_TOO_LATE = "No request with that code"  # two in a row may answer two decisions


def breaches(record):
    found = [*_requests(record), *_outages(record), *_resumptions(record), *_deletions(record)]
    found += _leaks(record)
    runs, asked = Counter(), {token for call in list(record.calls) for token in call.asked}
    files = {name for call in list(record.calls) for name in call.files}
    for chat in sorted(record.acknowledged.keys() | record.shown.keys()):
        texts, repeats = without_repeats(record.shown.get(chat, []))
        found += [("preview left", f"{chat} shows {text!r}") for text in texts if _is_unfinished(text)]
        texts = [text for text in texts if not _is_unfinished(text)]
        found += _strays(chat, texts)
        found += _apologies(chat, texts, record)
        found += _files(chat, texts, {name for name in files if chat_of(name) == chat})
        found += _repeats(chat, repeats, record)
        found += _conversation(chat, record.acknowledged.get(chat, []), texts, asked)
        found += _reminders(record.acknowledged.get(chat, []), texts)
        runs.update(token for text in texts for token in tokens(text, "j"))
    for job, expected in record.jobs.items():
        if runs[job] != expected:
            kind = "job run twice" if runs[job] > expected else "lost"
            found.append((kind, f"{job} ran {runs[job]} times, not {expected}"))
    return found


def without_repeats(shown):
    """The texts in the order of their first showing, and each (showing, the one before of the same)."""
    texts, repeats, latest = [], [], {}
    for one in shown:
        is_once_only = tokens(one.text) or texts[-1:] == [one.text]  # a notice may come again later
        if one.text in latest and is_once_only and _TOO_LATE not in one.text:
            repeats.append((one, latest[one.text]))
        else:
            texts.append(one.text)
        latest[one.text] = one
    return texts, repeats


def resume_seconds(record):
    """For each turn that was asked again long after its worker was lost, the time from that loss."""
    asked_at = defaultdict(list)
    for call in record.calls:  # the second time, the turn may have taken in further messages
        asked_at[call.asked[:1], call.steps].append(call.at)
    return [
        again - fault.at
        for fault in record.faults
        if fault.name in _LOST_WORKER
        for (asked, _), times in asked_at.items()
        if tokens(" ".join(asked), "m")
        for first, again in pairwise(times)
        if fault.at - 5 < first <= fault.until and again - first > 15  # sooner, it is the worker's own retry
    ]


def posts_during(record, name):
    outages = [fault for fault in record.faults if fault.name == name]
    return [post for post in record.posts if any(one.at <= post.at < one.until for one in outages)]


def _requests(record):
    for call in record.calls:
        chats = {chat_of(token) for token in call.history}
        numbers = [int(token.rpartition("/")[2]) for token in call.history]
        if len(chats) != 1 or not chats.pop().startswith(f"{call.tenant}."):
            yield "wrong chat", f"tenant {call.tenant}'s model was given {call.history}"
        elif len(set(numbers)) < len(numbers):
            yield "recorded twice", f"the model was given {call.history}"
        elif numbers != sorted(numbers):
            yield "out of order", f"the model was given {call.history}"
        elif gaps := _left_out(call.history, record):
            yield "lost", f"the model was given {call.history}, without {gaps}"


def _left_out(history, record):
    written = [text for text in record.acknowledged.get(chat_of(history[0]), []) if text.startswith("m/")]
    places = [place for place, text in enumerate(written) if text in history]
    return [text for text in written[places[0] : places[-1]] if text not in history] if places else []


def _strays(chat, texts):
    for text in texts:
        if any(chat_of(token) != chat for token in tokens(text)):
            yield "wrong chat", f"{chat} shows {text!r}"


def _leaks(record):
    for body in record.sent_to_rogue:
        if foreign := [token for token in tokens(body) if not chat_of(token).startswith(f"{ROGUE}.")]:
            yield "wrong chat", f"the misbehaving tenant was sent {foreign}"


def _apologies(chat, texts, record):
    if int(chat.partition(".")[0]) in record.with_fallback:
        yield from (("apology", f"{chat} shows {text!r}") for text in texts if _APOLOGY in text)


def _is_unfinished(text):
    return "…" in text or (text.startswith(SLOW) and not text.endswith(END))


def _files(chat, texts, returned):
    """A file that the model was told of arrives ahead of the answer, and in the order of its calls."""
    shown, answered = [], set()
    for text in texts:
        answered.update(tokens(text, "m"))
        for name in tokens(text, "f"):
            message, _, number = f"m{name[1:]}".rpartition("/")
            if message in answered or f"{name[:-1]}{int(number) + 1}" in shown:
                yield "out of order", f"{chat} shows the file {name} too late"
            shown.append(name)
    if missing := returned.difference(shown):
        yield "lost", f"{chat} lacks the files {sorted(missing)}"


def _deletions(record):
    for customer, count in Counter(record.deleted).items():
        if customer not in record.approved:
            yield "ran unapproved", f"{customer} was deleted"
        if count > 1:
            yield "ran twice", f"{customer} was deleted {count} times"


def untried(record):
    """A run in which one of these never happened says nothing about it."""
    files = [call for call in record.calls if call.files]
    seen = {"preview": record.previews, "approved call": record.deleted, "file": files}
    seen["call to a provider that was down"] = record.turned_away
    seen["call to the misbehaving tenant's servers"] = record.sent_to_rogue
    return [("untried", f"there was no {name}") for name, found in seen.items() if not found]


def _repeats(chat, repeats, record):
    def may_be_unrecorded(shown):
        return any(
            (fault.name in _LOST_WORKER and fault.at - _UNRECORDED_SECONDS < shown.at < fault.until + 1)
            or (fault.name == "thaw worker" and 0 <= shown.at - fault.at < _UNRECORDED_SECONDS)
            for fault in record.faults
        )

    for again, before in repeats:
        was_unknown = before.unconfirmed or may_be_unrecorded(before)
        if chat in record.drops_repeats or not was_unknown:
            yield (
                "sent twice",
                f"{chat} shows {again.text!r} again, first sent {_next_fault(before.at, record)}",
            )


def _next_fault(at, record):
    later = min((one for one in record.faults if one.until > at), key=lambda one: one.at, default=None)
    return f"{later.at - at:.1f} s before {later.name}" if later else "after the last fault"


def _conversation(chat, acknowledged, texts, reached_model):
    """Walks what the person wrote and what the chat shows side by side."""
    waiting = [text for text in acknowledged if text == NEW or text.startswith("m/")]
    answered, was_told_of_failure, has_new_session = set(), False, True

    def unexcused(passed):
        """An apology stands only for messages that the model was asked."""
        return [text for text in passed if not (was_told_of_failure and text in reached_model)]

    for text in texts:
        if asked := tokens(text, "m"):
            if answered.intersection(asked):
                yield "recorded twice", f"{chat} has a second answer, {text!r}"
                continue
            answered.update(asked)
            if asked[0] not in waiting:
                yield "out of order", f"{chat} shows {text!r} too late"
                continue
            passed = waiting[: (start := waiting.index(asked[0]))]
            if waiting[start : start + len(asked)] != asked or unexcused(passed):
                yield "lost", f"{chat} shows {text!r} while {waiting[: start + len(asked)]} wait"
            if ("afresh" in text) != has_new_session and not was_told_of_failure:
                yield "wrong reset", f"{chat} shows {text!r}, against what it was told"
            del waiting[: start + len(asked)]
            was_told_of_failure = has_new_session = False
        elif _NEW_REPLY in text and NEW in waiting:
            dropped = waiting.index(NEW)
            if not any(
                _accounts_for(text, count) for count in range(len(unexcused(waiting[:dropped])), dropped + 1)
            ):
                yield "lost", f"{chat} shows {text!r} while {waiting[:dropped]} wait"
            del waiting[: dropped + 1]
            was_told_of_failure, has_new_session = False, True
        elif _NEW_REPLY in text:
            yield "recorded twice", f"{chat} has a second reply to {NEW}"
        elif _NOTICE in text:
            has_new_session = True
        elif _APOLOGY in text:
            was_told_of_failure = True
    if unexcused(waiting):
        yield "lost", f"{chat} has no answer to {waiting}"


def _accounts_for(reply, dropped):
    cancelled = int(found[1]) if (found := re.search(r"(\d+) waiting", reply)) else 0
    return dropped > cancelled if "was stopped" in reply else dropped == cancelled


def _reminders(acknowledged, texts):
    for token in (token for text in acknowledged for token in tokens(text, "r")):
        confirmations = sum(token in tokens(text) and text != token for text in texts)
        if confirmations > 1:
            yield "recorded twice", f"{token} was confirmed {confirmations} times"
        elif not confirmations or token not in texts:
            yield "lost", f"{token} was not both confirmed and sent"


def _outages(record):
    for post in posts_during(record, "Redis down"):
        if post.status != 200 or post.seconds > ACKNOWLEDGE_SECONDS:
            yield "not acknowledged", f"with Redis down, {post.status} after {post.seconds:.1f} s"
    for outage in (fault for fault in record.faults if fault.name == "PostgreSQL down"):
        ended = [post for post in record.posts if outage.at <= post.at < outage.until - post.seconds]
        if not ended or any(not post.status or post.status < 500 for post in ended):
            yield "no 5xx", f"with PostgreSQL down, webhooks got {Counter(post.status for post in ended)}"


def _resumptions(record):
    seconds = resume_seconds(record)
    if not seconds and any(fault.name in _LOST_WORKER for fault in record.faults):
        yield "not resumed", "no turn was seen to pass to another worker"
    for late in (one for one in seconds if one > RESUME_SECONDS):
        yield "not resumed", f"a turn waited {late:.0f} s after its worker was lost"
