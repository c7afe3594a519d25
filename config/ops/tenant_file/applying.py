"""Applying a tenant file, all or nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import translation
from rest_framework import serializers

from channels_app.accounts.configure import api_channel, configure_channel
from channels_app.alerts.configure import configure_alert_chat, warnings_about
from channels_app.models import AlertChat
from config.ops.tenant_file.reading import Path, TenantFileError, at
from sessions_app.core.errors import NotAllowed, WrongState
from sessions_app.core.validation import Choice, Flag, Word, flatten_errors, unknown_keys
from sessions_app.models import Agent, Budget, ChatType, NamedModel, Tenant
from sessions_app.models.changes import Change
from sessions_app.models.model_fields import ModelFields
from sessions_app.outbound.urls import private_url_warning
from sessions_app.rules.prices import Prices
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.configure import (
    configure_agent,
    configure_api_key,
    configure_policy,
    configure_tenant,
)
from sessions_app.tenants.lending import lend, take_back
from sessions_app.tenants.named_models import (
    NamedModelFields,
    configure_model,
    slugs_of,
    users_of_models,
    with_slug,
)
from sessions_app.usage.configure import configure_budget
from sessions_app.usage.pricing import money_limits, price_warnings

_GROUPED = re.compile(r"\A(keep_warm|prices)_")
_SECTIONS = (
    "tenant",
    "api_keys",
    "models",
    "agents",
    "channels",
    "session_reset",
    "reset_by_platform",
    "reset_by_type",
    "budget",
    "budget_cap",
    "alerts",
)


class _ModelEntry(NamedModelFields):
    lent = Flag()


def _borrow(tenant: Tenant, slug: str, lent: bool, **settings: Any) -> Change:
    if settings:
        raise ValidationError(
            "With lent, give only the slug: the settings are those of the operator's model."
        )
    if lent:
        return lend(slug, tenant)[1]
    if loan := NamedModel.objects.filter(slug=slug).exclude(lent_from=None).first():
        take_back(loan)
    return Change.REMOVED if loan else Change.UNCHANGED


@dataclass
class Report:
    changes: dict[str, Change] = field(default_factory=dict)
    generated_keys: dict[str, str] = field(default_factory=dict)
    webhook_urls: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@transaction.atomic
def apply_document(document: dict[str, Any], *, dry_run: bool = False) -> Report:
    report = _Application(document).run()
    if dry_run:
        transaction.set_rollback(True)
        report.generated_keys.clear()
    return report


class _Application:
    """Goes on after a problem, so that one run names them all."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._report = Report()
        self._problems = [at((key,), errors[0]) for key, errors in unknown_keys(document, _SECTIONS).items()]

    def run(self) -> Report:
        tenant = None
        with self._collecting_problems("tenant"):
            tenant, change = configure_tenant(self._document.get("tenant"))
            self._record(f"tenant {tenant.slug}", change)
        if tenant:
            with tenant_scope(tenant.pk):
                api_channel(tenant)
                self._api_keys(tenant)
                self._models(tenant)
                self._agents(tenant)
                self._warn_of_missing_models()
                self._channels(tenant)
                self._policies(tenant)
                self._budgets(tenant)
                self._alerts(tenant)
                if change == Change.CREATED:
                    self._warn_if_currency_is_assumed(tenant)
        if self._problems:
            raise TenantFileError(*self._problems)
        return self._report

    def _api_keys(self, tenant: Tenant) -> None:
        for index, entry in enumerate(self._section("api_keys", list)):
            with self._collecting_problems("api_keys", index):
                api_key, change, generated = configure_api_key(tenant, entry)
                self._record(f"API key {api_key.name}", change)
                if generated:
                    self._report.generated_keys[api_key.name] = generated
                elif not api_key.hint:
                    self._report.warnings.append(
                        at(("api_keys", index, "key"), "A key this short can be guessed.")
                    )

    def _models(self, tenant: Tenant) -> None:
        for index, entry in enumerate(self._section("models", list)):
            with self._collecting_problems("models", index):
                values = with_slug(_ModelEntry.read(entry))
                try:
                    if values.get("lent") is None:
                        model, change = configure_model(
                            tenant, {name: entry[name] for name in values if name != "lent"}
                        )
                        self._warn_if_private(model.base_url, "models", index, "base_url")
                    else:
                        change = _borrow(tenant, **values)
                except (NotAllowed, WrongState) as error:
                    raise ValidationError(error.detail) from None
                self._record(f"model {values['slug']}", change)

    def _warn_of_missing_models(self) -> None:
        known = set(NamedModel.objects.values_list("slug", flat=True))
        for (_, slug), agents in sorted(users_of_models(Agent.objects.all()).items()):
            if slug not in known:
                warning = (
                    f"The model {slug} has been taken back, but these agents name it: {slugs_of(agents)}."
                )
                self._report.warnings.append(warning)

    def _agents(self, tenant: Tenant) -> None:
        for index, entry in enumerate(self._section("agents", list)):
            with self._collecting_problems("agents", index):
                agent, change = configure_agent(tenant, entry)
                self._record(f"agent {agent.slug}", change)
                self._warn_if_private(agent.base_url, "agents", index, "base_url")

    def _channels(self, tenant: Tenant) -> None:
        for index, entry in enumerate(self._section("channels", list)):
            with self._collecting_problems("channels", index):
                channel, change = configure_channel(tenant, entry)
                self._record(f"channel {channel.slug}", change)
                self._warn_if_private(channel.api_base, "channels", index, "api_base")
                if channel.webhook_url:
                    self._report.webhook_urls[channel.slug] = channel.webhook_url

    def _policies(self, tenant: Tenant) -> None:
        if "session_reset" in self._document:
            with self._collecting_problems("session_reset"):
                self._record("reset policy", configure_policy(tenant, self._document["session_reset"]))
        for section, target, names in (
            ("reset_by_platform", "platform", Word()),
            ("reset_by_type", "chat_type", Choice(ChatType.values)),
        ):
            for typed, entry in self._section(section, dict).items():
                with self._collecting_problems(section, typed):
                    name = names.run_validation(typed)
                    self._record(
                        f"reset policy for {name}", configure_policy(tenant, entry, **{target: name})
                    )

    def _budgets(self, tenant: Tenant) -> None:
        for section, set_by in (("budget_cap", Budget.SetBy.OPERATOR), ("budget", Budget.SetBy.TENANT)):
            if section in self._document:
                with self._collecting_problems(section):
                    change = configure_budget(tenant, self._document[section], set_by)
                    self._record(section.replace("_", " "), change)
        self._report.warnings += price_warnings(tenant)

    def _alerts(self, tenant: Tenant) -> None:
        if "alerts" in self._document:
            with self._collecting_problems("alerts"), translation.override("en"):
                self._record("alert chat", configure_alert_chat(tenant, self._document["alerts"]))
                for alerts in AlertChat.objects.all():
                    self._report.warnings += [at(("alerts",), one) for one in warnings_about(alerts)]

    def _section(self, name: str, kind: type) -> Any:
        value = self._document.get(name)
        if isinstance(value, kind):
            return value
        if value is not None:
            expected = (
                "a list, each entry starting with a dash" if kind is list else "names, each with a policy"
            )
            self._problems.append(at((name,), f"Expected {expected}."))
        return kind()

    def _record(self, what: str, change: Change) -> None:
        if what in self._report.changes:
            raise ValidationError(f"The {what} is given twice.")
        self._report.changes[what] = change

    def _warn_if_currency_is_assumed(self, tenant: Tenant) -> None:
        priced: tuple[ModelFields, ...] = (*Agent.objects.all(), *NamedModel.objects.filter(lent_from=None))
        has_amounts = money_limits().exists() or any(one.prices != Prices() for one in priced)
        if has_amounts and "currency" not in self._document["tenant"]:
            warning = f"Prices and budgets are taken to be in {tenant.currency}. If they are not, set this."
            self._report.warnings.append(at(("tenant", "currency"), warning))

    def _warn_if_private(self, url: str, *path: str | int) -> None:
        if url and (warning := private_url_warning(url)):
            self._report.warnings.append(at(path, warning))

    @contextmanager
    def _collecting_problems(self, *path: str | int) -> Iterator[None]:
        try:
            yield
        except (ValidationError, serializers.ValidationError) as error:
            self._problems += [
                at(_as_in_file(inner), message)
                for inner, message in flatten_errors(serializers.as_serializer_error(error), path)
            ]


def _as_in_file(path: Path) -> Path:
    return tuple(_GROUPED.sub(r"\1.", part) if isinstance(part, str) else part for part in path)
