"""Importing reset settings. Where a value is unusable, hermes-agent's default for it applies."""

from collections.abc import Iterator
from typing import Any

from rest_framework import serializers

from config.ops.hermes import ledger
from config.ops.hermes.origins import platform_named
from config.ops.hermes.run import Run
from config.ops.hermes.values import Skip, fields
from sessions_app.models import ChatType, ResetPolicy
from sessions_app.rules.resets import Policy
from sessions_app.tenants.configure import configure_policy

_KIND = "reset policies"
_DEFAULT = "session_reset"
_FIELDS = ("mode", "idle_minutes", "at_hour", "notify", "notify_exclude_platforms")
_OVERRIDES = {"SESSION_IDLE_MINUTES": "idle_minutes", "SESSION_RESET_HOUR": "at_hour"}


def import_policies(run: Run) -> None:
    for name, target, given in _policies(run):
        with run.report.skipping(_KIND, name), run.step():
            _import_policy(run, name, target, given)


def _policies(run: Run) -> Iterator[tuple[str, dict[str, str], Any]]:
    home = run.home
    yield _DEFAULT, {"platform": "", "chat_type": ""}, _default(run)
    for section in ("reset_by_platform", "reset_by_type"):
        if section in home.config or section in fields(home.config.get("gateway")):
            why = (
                "hermes-agent reads it only from gateway.json, so it was never in force. Use the tenant file."
            )
            run.report.skip(_KIND, f"{section} in config.yaml", why)
        for key, given in fields(home.gateway.get(section)).items():
            if section == "reset_by_platform" and platform_named(key):
                yield f"{section}.{key}", {"platform": platform_named(key), "chat_type": ""}, given
            elif section == "reset_by_type" and key in ChatType.values:
                yield f"{section}.{key}", {"platform": "", "chat_type": key}, given
            else:
                run.report.skip(_KIND, f"{section}.{key}", "A policy here is for a platform, dm or group.")


def _default(run: Run) -> dict[str, Any]:
    home = run.home
    section = home.config if _DEFAULT in home.config else fields(home.config.get("gateway"))
    given = fields(section.get(_DEFAULT)) or fields(home.gateway.get("default_reset_policy"))
    for name, field in _OVERRIDES.items():
        if name in home.variables and _is_valid(field, home.variables[name]):
            given = given | {field: home.variables[name]}
        elif name in home.variables:
            run.report.skip("settings", f".env: {name}", "Its value is not valid, so it overrides nothing.")
    return given


def _import_policy(run: Run, name: str, target: dict[str, str], given: Any) -> None:
    if ledger.recorded(run.tenant.pk, "policy", *target.values()):
        run.report.known[_KIND] += 1
        return
    stored = ResetPolicy.objects.filter(tenant=run.tenant, **target)
    if stored.exists():
        raise Skip("The tenant has its own, which stays in force.")
    configure_policy(run.tenant, _usable(run, name, fields(given)), **target)
    ledger.record(stored.get(), "policy", *target.values())
    run.report.brought[_KIND] += 1


def _usable(run: Run, name: str, given: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for key, value in given.items():
        if key not in _FIELDS:
            run.report.skip("settings", f"{name}.{key}", "There is no such setting here.")
        elif not _is_valid(key, value):
            run.report.skip("settings", f"{name}.{key}", "Its value is not valid, so the default applies.")
        elif value is not None:
            values[key] = value
    if "mode" not in values:
        what = "It has no mode, so sessions never reset, as in hermes-agent 0.19. Older releases meant both."
        run.report.note(_KIND, name, what)
    values = {"mode": "none", "timezone": run.host_zone} | values
    if Policy.from_dict(values).mode in ("daily", "both") and not run.host_zone:
        what = f"Its hour is taken to be in {run.tenant.timezone}, since no --timezone was given."
        run.report.note(_KIND, name, what)
    return values


def _is_valid(key: str, value: Any) -> bool:
    try:
        Policy.from_dict({key: value})
    except serializers.ValidationError:
        return False
    return True
