"""/healthz, /readyz and /metrics. They come before the Host header is checked, since probes use addresses."""

import secrets
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse

from config.web.readiness import Readiness
from sessions_app.api.common.problems import problem_response
from sessions_app.core.errors import Problem

View = Callable[[HttpRequest], HttpResponse]

_readiness = Readiness()


def probe_middleware(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        return PROBES.get(request.path_info.removesuffix("/"), get_response)(request)

    return middleware


def _healthz(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


def _readyz(request: HttpRequest) -> HttpResponse:
    found = _readiness.check(request.GET.getlist("exclude"))
    if found.get("disk") == "ok":  # it is no service, so it is named only when it is full
        del found["disk"]
    is_ready = "down" not in found.values()
    return JsonResponse({"status": "ok" if is_ready else "down", **found}, status=200 if is_ready else 503)


def _metrics(request: HttpRequest) -> HttpResponse:
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

    from config.web.metrics.collector import DatabaseCollector

    token, given = settings.THROUGHLINE_METRICS_TOKEN, request.headers.get("Authorization", "")
    if not (token and secrets.compare_digest(given.encode(), f"Bearer {token}".encode())):
        detail = "Send Authorization: Bearer and the value of THROUGHLINE_METRICS_TOKEN."
        return Problem(401, "authentication_failed", detail).response()
    try:
        return HttpResponse(generate_latest(DatabaseCollector()), CONTENT_TYPE_LATEST)
    except Exception as error:
        return problem_response(error)


PROBES: dict[str, View] = {"/healthz": _healthz, "/readyz": _readyz, "/metrics": _metrics}
