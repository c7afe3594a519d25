import math
import sys
from types import SimpleNamespace

import pytest

from sessions_app.core import processor as module
from sessions_app.core.processor import Processor


@pytest.fixture
def waited(monkeypatch):
    """Seconds that an owner waits after "loud" has computed for one, while other threads go on computing."""

    def waited(owner, *, others_compute_for=60, other="quiet", other_works_for=math.inf):
        now, processor = 0, Processor()

        def sleep(seconds):
            nonlocal now
            now += max(seconds, 0.001)
            if now <= other_works_for:
                processor.charge(other)

        clock = SimpleNamespace(
            sleep=sleep,
            monotonic=lambda: now,
            thread_time=lambda: 0,
            process_time=lambda: min(now, 1 + others_compute_for),
        )
        monkeypatch.setattr(module, "time", clock)
        sleep(1)
        processor.count("loud", 1)
        processor.count("nearly as loud", 0.6)
        processor.wait_for_turn(owner)
        return now - 1

    usual = sys.getswitchinterval()
    yield waited
    sys.setswitchinterval(usual)


def test_a_quiet_tenant_never_waits(waited):
    assert waited("quiet", other="loud") == 0


@pytest.mark.parametrize("beside", [{"other_works_for": 0}, {"other": "nearly as loud"}])
def test_nor_does_a_busy_one_that_is_alone_or_among_its_like(waited, beside):
    assert waited("loud", **beside) == 0
    assert sys.getswitchinterval() == pytest.approx(0.005)


@pytest.mark.parametrize("seconds", [0, 0.5])
def test_beside_a_quiet_one_a_busy_one_waits_until_no_other_thread_computes(waited, seconds):
    assert waited("loud", others_compute_for=seconds) == pytest.approx(seconds, abs=0.01)
    assert sys.getswitchinterval() == pytest.approx(0.001)


def test_or_until_the_quiet_one_is_done(waited):
    assert waited("loud", other_works_for=1.5) == pytest.approx(0.65, abs=0.01)


def test_or_until_it_has_become_quiet(waited):
    assert 3 < waited("loud") < 5
