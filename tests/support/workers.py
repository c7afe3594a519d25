"""Workers under a test's control. They take real messages from the real broker, when told to."""

import itertools
import threading
from collections import namedtuple
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from queue import Empty

from celery.signals import before_task_publish
from django.db import connection
from django.utils import timezone

from config.celery import SWEEP_SECONDS, app
from sessions_app.core.waking import QUEUES
from tests.support.unscoped import unscoped

Task = namedtuple("Task", "name run")
_numbers = itertools.count()


@before_task_publish.connect
def _number(headers, **signal):
    """So that tasks run in the order in which they were sent, whatever their queues."""
    headers["sent_as"] = next(_numbers)


@cache
def _import_tasks():
    """Once, since Celery runs all of Django's system checks with it."""
    app.loader.import_default_modules()


class Workers:
    def __init__(self):
        _import_tasks()
        self._connection = app.connection_for_read()
        self._queues = [self._connection.SimpleQueue(name, no_ack=True) for name in QUEUES]
        self._lock = threading.Lock()
        self._threads = []
        self.lose_messages()

    def run(self):
        """Do every task that is due, and those that they bring about."""
        while task := self.take_next():
            unscoped(task.run)

    def run_one(self):
        unscoped(self.take_next().run)

    def run_in_background(self):
        """For a worker that a test will hold inside a call."""

        def work():
            try:
                self.run()
            finally:
                connection.close()

        self._threads.append(thread := threading.Thread(target=work))
        thread.start()
        return thread

    def join(self):
        for thread in self._threads:
            thread.join(30)
            assert not thread.is_alive()

    def sweep(self):
        """One round of beat."""
        self.send_sweeps()
        self.run()

    def send_sweeps(self):
        for name in SWEEP_SECONDS:
            app.send_task(name)

    def lose_messages(self):
        for queue in self._queues:
            queue.clear()
        self._taken = []

    def close(self):
        self.join()
        self.lose_messages()
        for queue in self._queues:
            queue.close()
        self._connection.release()

    def take_next(self):
        with self._lock:
            arrived = []
            for queue in self._queues:
                with suppress(Empty):
                    while True:
                        arrived.append(queue.get_nowait())
            self._taken += sorted(arrived, key=lambda message: message.headers["sent_as"])
            for message in self._taken:
                eta = message.headers["eta"]
                if not eta or datetime.fromisoformat(eta) <= timezone.now():
                    self._taken.remove(message)
                    args, kwargs, _ = message.payload
                    name = message.headers["task"]
                    return Task(name, partial(app.tasks[name], *args, **kwargs))
        return None
