"""The ids that log lines carry."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from django.http import HttpRequest

from sessions_app.scoping import ScopeError, tenants_in_scope

_ids: ContextVar[dict[str, str | None]] = ContextVar("log_ids")
_CARRIED = "_log_ids"


@contextmanager
def logged_as(request: HttpRequest | None = None, /, **ids: str | None) -> Iterator[None]:
    """Adds ids to the log lines of the block. The ids are also attached to the request and to an escaping
    exception, since Django and Celery log failures after the block has ended."""
    token = _ids.set(_ids.get({}) | ids)
    try:
        yield
    except Exception as error:
        vars(error).setdefault(_CARRIED, current_ids())
        raise
    finally:
        if request is not None:
            vars(request)[_CARRIED] = current_ids()
        _ids.reset(token)


def also_logged_as(**ids: str | None) -> None:
    """For the rest of the enclosing `logged_as`, if there is one."""
    _ids.get({}).update(ids)


def ids_carried_by(request_or_error: object) -> dict[str, str]:
    return getattr(request_or_error, _CARRIED, {})


def current_ids() -> dict[str, str]:
    ids = {name: value for name, value in _ids.get({}).items() if value}
    with suppress(ScopeError):
        if len(tenant_ids := tenants_in_scope() or ()) == 1:
            ids["tenant_id"] = tenant_ids[0]
    return ids
