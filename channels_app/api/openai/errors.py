"""Errors in OpenAI's form, each saying whether the client should send the request again by itself."""

from datetime import timedelta

from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt

from sessions_app.api.common.problems import as_problem, not_found
from sessions_app.backends.base import Failure
from sessions_app.core.errors import Problem
from sessions_app.models import Turn
from sessions_app.usage.budgets import BudgetExhausted, Exhaustion, exhaustion

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_RETRYABLE = ("too_many_requests", "rate_limited", "too_many_waiting_messages", "conflict", "unavailable")
_CALLERS_FAULTS: dict[str, tuple[str, str]] = {
    Failure.CONTEXT_OVERFLOW: ("context_length_exceeded", "The message is too long for the model."),
    Failure.CONTENT_REFUSED: ("content_filter", "The model's content filter refused the request."),
}


def error_response(error: Exception) -> JsonResponse:
    problem = as_problem(error)
    response = JsonResponse(error_body(problem), status=problem.status)
    if retry_after := problem.response().get("Retry-After"):
        response["Retry-After"] = retry_after
    if auth_header := getattr(error, "auth_header", None):
        response["WWW-Authenticate"] = auth_header
    # Without this header, the official clients retry every 409, 429 and 5xx.
    should_retry = problem.members.get("should_retry", problem.code in _RETRYABLE)
    response["X-Should-Retry"] = "true" if should_retry else "false"
    return response


def error_body(problem: Problem) -> dict[str, dict[str, str | None]]:
    kind = _TYPES.get(problem.status, "invalid_request_error" if problem.status < 500 else "server_error")
    fields = [one["pointer"].strip("/").replace("/", ".") for one in problem.members.get("errors", ())]
    return {
        "error": {
            "message": problem.detail,
            "type": "insufficient_quota" if problem.code == Failure.BUDGET else kind,
            "param": next(filter(None, fields), None),
            "code": problem.code,
        }
    }


def failure_of(turn: Turn) -> Exception:
    """The error for a turn that ended with no answer. The provider's message is left out: it is for staff."""
    if turn.status == Turn.Status.INTERRUPTED:
        return Problem(409, "turn_interrupted", f"The turn {turn.pk} was stopped before it had an answer.")
    if turn.error_code == Failure.BUDGET:
        available_again = Exhaustion(timezone.now() + timedelta(seconds=1))
        return BudgetExhausted(exhaustion(turn.tenant, None) or available_again)
    if turn.error_code == Failure.UNPRICED:
        return Problem(409, turn.error_code, turn.cause)
    if turn.error_code == Failure.UNREADABLE:
        return Problem(400, turn.error_code, turn.notice)
    if fault := _CALLERS_FAULTS.get(turn.error_code):
        return Problem(400, *fault)
    detail = f"The agent could not answer ({turn.error_code}). The turn {turn.pk} has the cause."
    return Problem(502, "turn_failed", detail)


@csrf_exempt
def unknown_route(request: HttpRequest) -> JsonResponse:
    return error_response(not_found("route"))
