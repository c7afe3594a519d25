"""The checker on small records, one for each way in which a promise can break."""

import pytest

from tests.faults.checker import breaches, untried
from tests.faults.record import Fault, ModelCall, Post, Record, Shown

A, B, C = (f"m/0.100/{number}" for number in range(3))
FIRST, SECOND = f"answer 1 to {A} afresh", f"answer 2 to {B} {C}"
RESET = "Session reset. Your next message starts a new one."
SORRY = "Sorry, I could not answer that."
CUSTOMER, FILE_1, FILE_2 = "d/0.100/0", "f/0.100/0/1", "f/0.100/0/2"
GOT_FILES = [ModelCall(0, 0, (A,), (A,), (FILE_1, FILE_2), steps=1)]
KILL = Fault("kill worker", 10, 10)


def judged(written=(A, B, C), shown=(FIRST, SECOND), **rest):
    shown = [one if isinstance(one, Shown) else Shown(0, one) for one in shown]
    return {kind for kind, _ in breaches(Record({"0.100": list(written)}, {"0.100": shown}, **rest))}


def asked(*times):
    return [ModelCall(at, 0, (A,), (A,)) for at in times]


@pytest.mark.parametrize(
    "record",
    [
        {},
        {"shown": [Shown(0, FIRST, unconfirmed=True), FIRST, SECOND]},
        {"shown": [Shown(9.9, FIRST), FIRST, SECOND], "faults": [KILL], "calls": asked(9, 42)},
        {"shown": [FIRST, SORRY], "calls": [ModelCall(0, 0, (A, B, C), (B, C))]},
        {"written": [A, B, "/new"], "shown": [FIRST, f"{RESET}\n1 waiting message was cancelled."]},
        {"shown": [FIRST, "This session was reset automatically.", f"{SECOND} afresh"]},
        {"shown": [f"slowly {FIRST} end", SECOND]},
        {"shown": [FILE_1, FILE_2, FIRST, SECOND], "calls": GOT_FILES},
        {"approved": {CUSTOMER}, "deleted": [CUSTOMER]},
        {"sent_to_rogue": ['{"text": "re: m/9.100/0"}']},
        {"faults": [KILL], "calls": [*asked(9), ModelCall(40, 0, (A, B), (A, B))]},
    ],
)
def test_what_the_promises_allow(record):
    assert judged(**record) == set()


@pytest.mark.parametrize(
    ("kind", "record"),
    [
        ("lost", {"shown": [FIRST]}),
        ("lost", {"shown": [SORRY], "calls": asked(0)}),
        ("lost", {"written": [A, "/new", B], "shown": [SORRY, f"answer 1 to {B}"], "calls": asked(0)}),
        ("lost", {"calls": [ModelCall(0, 0, (A, C), (C,))]}),
        ("lost", {"shown": [FIRST, f"answer 2 to {C}"]}),
        ("lost", {"written": [A, B, "/new"], "shown": [FIRST, RESET]}),
        ("lost", {"written": ["/remind in 3s r/0.100/1"], "shown": ["Job 1: r/0.100/1"]}),
        ("recorded twice", {"shown": [FIRST, f"answer 3 to {A}", SECOND]}),
        ("recorded twice", {"calls": [ModelCall(0, 0, (A, A), (A, A))]}),
        ("out of order", {"shown": [SECOND, FIRST]}),
        ("out of order", {"calls": [ModelCall(0, 0, (B, A), (A,))]}),
        ("wrong chat", {"shown": [FIRST, SECOND, "r/1.100/4"]}),
        ("wrong chat", {"calls": [ModelCall(0, 1, (A,), (A,))]}),
        ("wrong chat", {"shown": [FIRST, SECOND, "re: m/9.100/0"]}),
        ("wrong chat", {"sent_to_rogue": [f'{{"text": "{FIRST}"}}']}),
        ("wrong reset", {"shown": [FIRST, f"{SECOND} afresh"]}),
        ("sent twice", {"shown": [FIRST, FIRST, SECOND]}),
        ("sent twice", {"shown": [Shown(0, FIRST, unconfirmed=True), FIRST], "drops_repeats": {"0.100"}}),
        (
            "job run twice",
            {"shown": ["answer 1 to j/0.100/0", "answer 2 to j/0.100/0"], "jobs": {"j/0.100/0": 1}},
        ),
        ("not resumed", {"faults": [KILL], "calls": asked(9, 56)}),
        ("not resumed", {"faults": [KILL]}),
        ("not resumed", {"faults": [KILL], "calls": [*asked(9), ModelCall(40, 0, (A,), (A,), steps=1)]}),
        ("preview left", {"shown": [f"slowly answer 0 to {A}", FIRST, SECOND]}),
        ("preview left", {"shown": ["…", FIRST, SECOND]}),
        ("preview left", {"shown": ["Using invoice…", FIRST, SECOND]}),
        ("lost", {"shown": [FIRST, f"slowly {SECOND}"]}),
        ("lost", {"shown": [FILE_1, FIRST, SECOND], "calls": GOT_FILES}),
        ("out of order", {"shown": [FILE_2, FILE_1, FIRST, SECOND]}),
        ("out of order", {"shown": [FILE_1, FIRST, FILE_2, SECOND]}),
        ("sent twice", {"shown": [FILE_1, FILE_1, FIRST, SECOND]}),
        ("wrong chat", {"shown": ["f/1.100/0/1", FIRST, SECOND]}),
        ("apology", {"shown": [FIRST, SORRY], "with_fallback": {0}}),
        ("ran unapproved", {"deleted": [CUSTOMER]}),
        ("ran twice", {"approved": {CUSTOMER}, "deleted": [CUSTOMER, CUSTOMER]}),
        ("not acknowledged", {"faults": [Fault("Redis down", 0, 5)], "posts": [Post(1, 3.5, 200)]}),
        ("no 5xx", {"faults": [Fault("PostgreSQL down", 0, 5)], "posts": [Post(1, 0.1, 200)]}),
    ],
)
def test_what_they_do_not(kind, record):
    assert kind in judged(**record)


def test_a_run_must_have_had_previews_approved_calls_files_an_outage_and_a_misbehaving_tenant():
    had = {"previews": ["slowly"], "deleted": [CUSTOMER], "calls": GOT_FILES, "turned_away": [0]}
    assert len(untried(Record())) == 5
    assert untried(Record(**had, sent_to_rogue=["{}"])) == []
