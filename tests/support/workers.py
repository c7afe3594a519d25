"""Workers under a test's control. They take real messages from the real broker, when told to."""

import threading
from datetime import datetime
from queue import Empty

from django.db import connection
from django.utils import timezone

from config.celery import SWEEP_SECONDS, app
from tests.support.unscoped import unscoped


class Workers:
    def __init__(self):
        app.loader.import_default_modules()
        self._connection = app.connection_for_read()
        self._queue = self._connection.SimpleQueue(app.conf.task_default_queue, no_ack=True)
        self._lock = threading.Lock()
        self._threads = []
        self.lose_messages()

    def run(self):
        """Do every task that is due, and those that they bring about."""
        while task := self._next_due():
            unscoped(task)

    def run_one(self):
        unscoped(self._next_due())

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
        for name in SWEEP_SECONDS:
            app.send_task(name)
        self.run()

    def lose_messages(self):
        self._queue.clear()
        self._taken = []

    def close(self):
        self.join()
        self.lose_messages()
        self._queue.close()
        self._connection.release()

    def _next_due(self):
        with self._lock:
            try:
                while True:
                    self._taken.append(self._queue.get_nowait())
            except Empty:
                pass
            for message in self._taken:
                eta = message.headers["eta"]
                if not eta or datetime.fromisoformat(eta) <= timezone.now():
                    self._taken.remove(message)
                    args, kwargs, _ = message.payload
                    return lambda: app.tasks[message.headers["task"]](*args, **kwargs)
        return None
