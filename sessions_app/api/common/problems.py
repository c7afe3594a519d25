"""Turning exceptions into RFC 9457 problems, each with a stable `code`."""

import logging

from django.core.exceptions import ObjectDoesNotExist, SuspiciousOperation, ValidationError
from django.db import IntegrityError, OperationalError
from django.http import JsonResponse
from django.utils import timezone
from rest_framework import exceptions
from rest_framework.serializers import as_serializer_error

from sessions_app.core.errors import NotAllowed, Problem, WrongState
from sessions_app.core.jsonio import BadJson
from sessions_app.core.validation import flatten_errors
from sessions_app.usage.budgets import BudgetExhausted

logger = logging.getLogger(__name__)


def not_found(what: str) -> Problem:
    return Problem(404, "not_found", f"No such {what}.")


def problem_response(error: Exception) -> JsonResponse:
    response = as_problem(error).response()
    if auth_header := getattr(error, "auth_header", None):
        response["WWW-Authenticate"] = auth_header
    return response


def as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case NotAllowed():
            return Problem(403, error.code, error.detail)
        case WrongState():
            return Problem(409, error.code, error.detail)
        case BudgetExhausted() if error.exhaustion.unpriced:
            return Problem(409, error.exhaustion.failure, str(error))
        case BudgetExhausted():
            returns_at = error.exhaustion.returns_at
            wait = (returns_at - timezone.now()).total_seconds() if returns_at else None
            return Problem(429, "budget_exhausted", str(error), retry_after=wait)
        case IntegrityError():
            logger.warning("A request lost a race.", exc_info=error)
            return Problem(409, "conflict", "Another request changed the same thing. Try again.")
        case ObjectDoesNotExist():
            logger.warning("A request lost a race with a deletion.", exc_info=error)
            return Problem(404, "not_found", "It has just been deleted.")
        case BadJson():
            return Problem(400, "invalid_json", str(error))
        case exceptions.ValidationError():
            return _invalid(error)
        case ValidationError():
            return _invalid(exceptions.ValidationError(as_serializer_error(error)))
        case exceptions.APIException():
            return Problem(error.status_code, error.default_code, str(error.detail))
        case SuspiciousOperation():
            return Problem(400, "invalid_request", str(error))
        case OperationalError():
            logger.error("The database is unavailable: %s", error)
            return Problem(503, "unavailable", "The database is unavailable. Try again.")
    logger.error("Unhandled error.", exc_info=error)
    return Problem(500, "server_error", "Something went wrong on our side.")


def _invalid(error: exceptions.ValidationError) -> Problem:
    found = list(flatten_errors(error.detail))
    errors = [{"pointer": _pointer(path), "detail": message} for path, message in found]
    detail = " ".join(f"{'.'.join(map(str, path))}: {message}".removeprefix(": ") for path, message in found)
    return Problem(400, "invalid_request", detail, errors=errors)


def _pointer(path: tuple[str | int, ...]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)
