"""The strict fakes, made unreliable. Each request is failed once at most, so every answer can get through."""

import itertools
import json
import random
import threading
import time
from collections import Counter, defaultdict, deque

from tests.fakes import platform
from tests.fakes.feishu import FakeFeishu
from tests.fakes.model import Call, Dictation, Refusal, Reply, text_of
from tests.fakes.openai import FakeOpenAI
from tests.fakes.telegram import FakeTelegram
from tests.faults.record import END, SLOW, ModelCall, Shown, tokens

MODEL_TIMEOUT_SECONDS = 10
PREVIEW_SECONDS = 1.6  # by when a slow answer has one
_NOT_KEPT = deque(maxlen=0)  # a long run's requests would take gigabytes, and stall the fakes
_serials = itertools.count(1)


class Dice:
    def __init__(self, seed, chances):
        self._random, self._chances, self._failed = random.Random(seed), chances, set()
        self.given = Counter()

    def roll(self, request):
        roll = self._random.random()
        for mishap, chance in self._chances.items():
            if (roll := roll - chance) < 0 and request not in self._failed:
                self._failed.add(request)
                self.given[mishap] += 1
                return mishap
        return None


class UnreliableModel(FakeOpenAI):
    """It answers `answer <serial> to <what was asked>`, and adds `afresh` where there is no history. Some
    answers come slowly, and some after tool calls."""

    def __init__(self, tenant, record, seed, answering):
        super().__init__(f"sk-key-of-tenant-{tenant}")
        self._tenant, self._record, self._answering = tenant, record, answering
        self.dice = Dice(seed, {"model 429": 0.02, "model 500": 0.02, "model hang": 0.005})
        self.requests = self.calls = _NOT_KEPT
        self.respond, self.is_down = self._answer, False

    def _answer(self, body):
        if self.is_down:
            self._record.turned_away.append(self._tenant)
            return Refusal(503, "Service unavailable")
        history, asked, files, steps = [], [], [], 0
        is_job = "scheduled job that is due now" in text_of(body["messages"][0]["content"])
        for message in body["messages"]:
            text = text_of(message["content"])
            if message["role"] == "user":
                found = tokens(text, "j" if is_job else "m")
                history, asked = history + found, asked + found
            elif message["role"] == "tool":
                files += tokens(text, "f")
            elif "tool_calls" in message:
                steps += 1
            else:
                asked, files, steps = [], [], 0
        call = ModelCall(time.monotonic(), self._tenant, tuple(history), tuple(asked), tuple(files), steps)
        self._record.calls.append(call)
        answer = f"answer {next(_serials)} to {' '.join(asked)}{' afresh' * (history == asked)}"
        if not self._answering.is_set():
            return self._slowly(answer)
        match self.dice.roll(tuple(asked)):
            case "model 429":
                return Refusal(429, "Slow down", headers={"Retry-After": 1})
            case "model 500":
                return Refusal(500, "Internal error")
            case "model hang":
                threading.Event().wait(MODEL_TIMEOUT_SECONDS + 1)
        habit = random.Random(asked[-1]).random()
        if habit < 0.2:
            return self._slowly(answer)
        if habit > 0.4 and not (is_job or steps) and "shop__invoice" in json.dumps(body.get("tools")):
            return Reply(tool_calls=_tool_calls(asked[-1], deletes=habit > 0.65))
        return answer

    def _slowly(self, answer):
        rest = Dictation()

        def finish():
            time.sleep(PREVIEW_SECONDS)
            self._answering.wait()
            rest.write(END)
            rest.end()

        threading.Thread(target=finish, daemon=True).start()
        return Reply(f"{SLOW} {answer} ", more=rest)


def _tool_calls(message, *, deletes):
    if deletes:
        return [Call("shop__delete_customer", {"name": f"d{message[1:]}"})]
    return [Call("shop__invoice", {"name": f"f{message[1:]}/{number}"}) for number in (1, 2)]


class Unreliable:
    _STEPS = {
        "platform 429": platform.RateLimited(1),
        "platform 500": platform.SERVER_ERROR,
        "platform hang-up": platform.ACCEPT_THEN_HANG_UP,
        "platform hang": platform.ACCEPT_THEN_STALL,
    }

    def __init__(self, tenant, record, seed):
        super().__init__()
        self._tenant, self._record, self.previews = tenant, record, record.previews
        self.requests = self.attempts = _NOT_KEPT
        self._posted = {}  # by a message's id: when, and whether its sender got no response
        self.on_message = lambda chat, sent: None
        self.dice = Dice(seed, dict(zip(self._STEPS, (0.02, 0.02, 0.01, 0.002), strict=True)))

    def look(self):
        """Records the chats as they stand, after edits and deletions."""
        chats = defaultdict(list)
        with self._lock:
            for sent in self.sent:
                at, unconfirmed = self._posted[sent.id]
                text = sent.file.content.decode() if sent.file else sent.text
                chats[f"{self._tenant}.{sent.chat}"].append(Shown(at, text, unconfirmed))
        self._record.shown.update(chats)

    def _follow_script(self, body, accept, *, is_preview=False):
        with self._lock:
            step = self._STEPS.get(self.dice.roll(_identity(body)), platform.ACCEPT)

        def accept_and_note():
            count, response = len(self.sent), accept()
            for sent in self.sent[count:]:
                self._posted[sent.id] = time.monotonic(), step != platform.ACCEPT
            return response

        return self._take_step(step, body, accept_and_note)

    def _post(self, *request):
        count, response = len(self.sent), super()._post(*request)
        for sent in self.sent[count:]:
            self._posted[sent.id] = time.monotonic(), False
            self.on_message(f"{self._tenant}.{sent.chat}", sent)
        return response


def _identity(body):
    """The same for each attempt at one thing, although a card's sequence rises."""
    return repr({name: value for name, value in body.items() if name != "sequence"})


class UnreliableTelegram(Unreliable, FakeTelegram):
    drops_repeats = False


class UnreliableFeishu(Unreliable, FakeFeishu):
    drops_repeats = True
