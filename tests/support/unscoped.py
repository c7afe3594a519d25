"""Tests read rows across tenants. The product must not inherit that, so it runs in a clean context."""

import contextvars

from django import test


def unscoped(function, *args, **kwargs):
    return contextvars.Context().run(function, *args, **kwargs)


class Client(test.Client):
    def request(self, **request):
        return unscoped(super().request, **request)
