"""Creating and changing a tenant's settings. The `configure_` functions take the tenant file's form."""

from collections.abc import Mapping
from copy import copy
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import RESTRICT, ManyToOneRel, Model
from django.utils import timezone
from rest_framework import serializers

from sessions_app.backends.registry import MODEL_BACKENDS, NAMED
from sessions_app.conversations.resets.policies import recheck_open_sessions
from sessions_app.core.database import one_at_a_time
from sessions_app.core.errors import NotAllowed, WrongState
from sessions_app.core.signals import language_changed
from sessions_app.core.validation import Choice, Flag, Moment, Money, StrictSerializer, TimeZone, Word, Words
from sessions_app.models import Agent, ApiKey, Budget, NamedModel, OperatorModel, ResetPolicy, Session, Tenant
from sessions_app.models.agent import (
    ADDRESS_FIELDS,
    AGENT_SECRETS,
    DEFAULT_AGENT,
    LEFT_TO_NAMED_MODEL,
    LOCKED_FIELDS,
    default_timeout_seconds,
    no_such_model,
    validate_signing_secret,
)
from sessions_app.models.changes import Change, ChangeFields, assign, differs
from sessions_app.models.keep_warm import recheck_caches
from sessions_app.models.model_fields import ModelFields, validate_api_key, validate_headers
from sessions_app.models.named_model import LENDING_LINE
from sessions_app.rules.permissions import Scope
from sessions_app.rules.resets import Policy
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.api_keys import assign_key, generate_key
from sessions_app.tenants.rewording import Wordings, reword
from sessions_app.texts.catalogue import TEXTS
from sessions_app.tools.mcp.config import McpConfig
from sessions_app.usage.currency import check_rate, convert_amounts
from sessions_app.usage.pricing import money_limits

_LANGUAGES = {
    "en": ("en", "en-us", "en-gb", "english"),
    "zh-hans": ("zh-hans", "zh", "zh-cn", "zh-sg", "zh-hans-cn", "chinese", "中文", "简体中文"),
}


class Language(Word):
    def to_internal_value(self, data: Any) -> str:
        typed = super().to_internal_value(data).replace("_", "-")
        for code, spellings in _LANGUAGES.items():
            if typed in spellings:
                return code
        raise serializers.ValidationError(f"{typed!r} is not one of: {', '.join(_LANGUAGES)}.")


class OwnTenantFields(ChangeFields):
    name = serializers.CharField()
    timezone = TimeZone()
    language = Language()
    currency = serializers.CharField()
    exchange_rate = Money(help_text="With a new currency: what 1 of the old one is worth in it.")
    retention_days = serializers.IntegerField()
    ask_for_person = Flag()
    require_second_factor = Flag()
    texts = Wordings(help_text="Wordings by key. Null in place of one, or of all, restores the default.")


class TenantFields(OwnTenantFields):
    slug = Word()
    requests_per_minute = serializers.IntegerField()
    max_running_turns = serializers.IntegerField()


class Scopes(Words):
    child = Choice([scope.value for scope in Scope])  # type: ignore[assignment]


class ApiKeyFields(StrictSerializer):
    name = serializers.CharField()
    key = serializers.CharField(required=False, validators=[validate_api_key])
    scopes = Scopes(required=False, allow_empty=False)
    expires_at = Moment(required=False, allow_null=True)


class KeepWarmFields(ChangeFields):
    default = Flag()
    max_hours = serializers.FloatField()
    cache_ttl = Word()
    policy = Word()


class PriceFields(ChangeFields):
    input = Money()
    output = Money()
    cache_read = Money()
    cache_write = Money()
    cache_write_1h = Money()


class ToolFields(ChangeFields):
    allow = Words()
    deny = Words()
    approve = Words()
    staff = Words()
    timeout_seconds = serializers.IntegerField()


class OwnAgentFields(ChangeFields):
    slug = Word()
    backend = Choice(Agent._meta.get_field("backend").choices or [])
    model = serializers.CharField(help_text="The vendor's id, or the slug of a named model.")
    fallbacks = Words()
    model_choices = Words()
    transcriber = Word()
    base_url = serializers.CharField()
    api_key = serializers.CharField(validators=[validate_api_key])
    system_prompt = serializers.CharField(trim_whitespace=False)
    signing_secret = serializers.CharField(validators=[validate_signing_secret])
    mcp_config = McpConfig()
    max_turns = serializers.IntegerField()
    max_history_messages = serializers.IntegerField()
    context_window = serializers.IntegerField()
    max_output_tokens = serializers.IntegerField()
    extra_body = serializers.JSONField()
    extra_headers = serializers.DictField(child=serializers.CharField(), validators=[validate_headers])
    timeout_seconds = serializers.IntegerField()
    max_retries = serializers.IntegerField()
    accepts_images = Flag()
    accepts_pdf = Flag()
    scheduling = Flag()
    memory = Flag()
    debounce_ms = serializers.IntegerField()
    while_busy = Choice(Agent.WhileBusy.values)
    tools = ToolFields()
    keep_warm = KeepWarmFields()
    prices = PriceFields()


class AgentFields(OwnAgentFields):
    locked = Flag()


# Each group's fields are the columns `<group>_<field>`.
_AGENT_GROUPS = {"tools": ToolFields, "keep_warm": KeepWarmFields, "prices": PriceFields}


def configure_tenant(
    data: Any, *, by_operator: bool = True, actor: str = "tenant file"
) -> tuple[Tenant, Change]:
    values = TenantFields.read(data)
    if "currency" in values:  # null is not the default here: sending back what was read must not choose one
        values["currency"] = (values["currency"] or "").upper()
    if not values.get("slug"):
        raise ValidationError({"slug": "This field is required."})
    # The lock makes two files for one tenant apply one after the other.
    tenant = Tenant.objects.select_for_update(no_key=True).filter(slug=values["slug"]).first() or Tenant()
    if tenant.deleting_since:
        raise ValidationError({"slug": "This tenant is being deleted. Try again when it is gone."})
    is_new_currency = values.get("currency", tenant.currency) != tenant.currency
    if is_new_currency:
        require_no_priced_loans(tenant, values["currency"])
    if is_new_currency and not by_operator and is_currency_locked(tenant):
        detail = "Only the operator can change the currency, since their cap or a locked agent depends on it."
        raise NotAllowed("currency_locked", detail)
    rate, before = values.pop("exchange_rate", None), copy(tenant)
    wordings = values.pop("texts", {})
    change = assign(tenant, values)
    tenant.full_clean()
    check_rate(before, tenant.currency, rate)
    save_tenant(tenant, rate)
    is_reworded = wordings != {} and reword(tenant, wordings or dict.fromkeys(TEXTS), actor)
    if is_reworded and change == Change.UNCHANGED:
        change = Change.UPDATED
    return tenant, change


def require_no_priced_loans(tenant: Tenant, currency: str) -> None:
    """Before a change of currency, in its transaction."""
    one_at_a_time(LENDING_LINE)
    with tenant_scope(tenant.pk):
        lent = OperatorModel.objects.filter(pk__in=NamedModel.objects.values("lent_from")).order_by("slug")
        priced = [model.slug for model in lent if model.is_priced and model.currency != currency]
    if priced:
        problem = f"It cannot change while the operator lends these models with prices: {', '.join(priced)}."
        raise ValidationError({"currency": problem})


def is_currency_locked(tenant: Tenant) -> bool:
    """The currency decides whether list prices apply, and so what the operator's key is counted to cost."""
    caps = money_limits().filter(tenant=tenant, set_by=Budget.SetBy.OPERATOR)
    return caps.exists() or Agent.objects.filter(tenant=tenant, locked=True).exists()


def save_tenant(tenant: Tenant, exchange_rate: Decimal | None = None) -> None:
    before = Tenant.objects.select_for_update(no_key=True).filter(pk=tenant.pk).first() or tenant
    tenant.texts_version = before.texts_version  # a text may have been reworded since it was read
    tenant.save()
    if (before.language, before.ask_for_person) != (tenant.language, tenant.ask_for_person):  # for the menus
        language_changed.send(Tenant, tenant=tenant)
    if before.timezone != tenant.timezone:
        with tenant_scope(tenant.pk):
            recheck_open_sessions(tenant.pk)
    if before.currency != tenant.currency:
        if exchange_rate and exchange_rate != 1:
            convert_amounts(tenant, exchange_rate)
        with tenant_scope(tenant.pk):
            recheck_caches(tenant.pk)


def configure_api_key(
    tenant: Tenant, data: Any, *, by_api: bool = False
) -> tuple[ApiKey, Change, str | None]:
    """Also returns the key, if one had to be generated."""
    values = ApiKeyFields.read(data)
    stored = (
        ApiKey.objects.filter(tenant=tenant, name=values["name"], revoked_at=None).first()
        if not by_api
        else None
    )
    api_key, given = stored or ApiKey(tenant=tenant), values.pop("key", None)
    if stored and stored.made_by_api and not given:
        # Otherwise whoever first made a key with this name would get the scopes that the file grants.
        raise ValidationError({"name": "A key with this name was made through the API. Choose another name."})
    change, digest_before = assign(api_key, values | {"made_by_api": by_api}), api_key.digest
    generated = None if stored or given else generate_key()
    if key := given or generated:
        assign_key(api_key, key)
    if stored and api_key.digest != digest_before:
        change = Change.UPDATED
    api_key.full_clean()
    api_key.save()
    return api_key, change, generated


def configure_agent(tenant: Tenant, data: Any, *, by_operator: bool = True) -> tuple[Agent, Change]:
    values = (AgentFields if by_operator else OwnAgentFields).read(data)
    values["slug"] = values.get("slug") or DEFAULT_AGENT
    agent = Agent.objects.locked().filter(tenant=tenant, slug=values["slug"]).first() or Agent(tenant=tenant)
    values = _with_named_model(agent, ungrouped(values))
    if not (by_operator or agent._state.adding):
        _require_tenant_may_change(agent, values)
    require_secrets_again(agent, values)
    if values.get("timeout_seconds", None if agent._state.adding else agent.timeout_seconds) is None:
        values["timeout_seconds"] = default_timeout_seconds(values.get("backend") or agent.backend)
    change = assign(agent, values)
    validate(agent)
    if change != Change.UNCHANGED:
        save_agent(agent)
    return agent, change


def ungrouped(values: Mapping[str, Any]) -> dict[str, Any]:
    """By column: `tools_deny` for `tools.deny`."""
    flat = dict(values)
    for group, fields in _AGENT_GROUPS.items():
        if group in flat:
            inner: Mapping[str, Any] | None = flat.pop(group)
            inner = dict.fromkeys(fields().fields) if inner is None else inner
            flat |= {f"{group}_{name}": value for name, value in inner.items()}
    return flat


def _with_named_model(agent: Agent, values: dict[str, Any]) -> dict[str, Any]:
    """A named model's slug with no back end means `named`, except where the model is only passed on to
    another program. Moving there drops the settings that the agent had for its own model."""
    slug = (values.get("model") or "").lower()
    is_bare = slug and not any(values.get(name) for name in ("backend", "base_url", "api_key"))
    if is_bare and agent.backend in ("", "echo", *MODEL_BACKENDS):
        known = list(NamedModel.objects.filter(tenant=agent.tenant_id).values_list("slug", flat=True))
        if slug in known:
            values = values | {"backend": NAMED}
        elif known and not agent.backend:
            raise ValidationError({"model": f"{no_such_model(slug, known)} Or give a backend too."})
    if (values.get("backend") or agent.backend) != NAMED:
        return values
    if values.get("timeout_seconds") and differs(agent, "timeout_seconds", values["timeout_seconds"]):
        raise ValidationError({"timeout_seconds": "The named model has this. Leave it empty here."})
    dropped = [name for name in LEFT_TO_NAMED_MODEL if agent.is_given(name)]
    return dict.fromkeys(dropped) | values | ({"model": slug} if slug else {})


def validate(row: Model) -> None:
    """Its errors name the fields as they are written in a file."""
    try:
        row.full_clean()
    except ValidationError as error:
        problems: dict[str, Any] = {}
        for column, messages in error.message_dict.items():
            group, _, name = _as_written(column).rpartition(".")
            (problems.setdefault(group, {}) if group else problems)[name] = messages
        raise serializers.ValidationError(problems) from None


def _as_written(column: str) -> str:
    """`tools.deny` for `tools_deny`."""
    group = next((group for group in _AGENT_GROUPS if column.startswith(f"{group}_")), None)
    return column.replace(f"{group}_", f"{group}.", 1) if group else column


def _require_tenant_may_change(agent: Agent, values: Mapping[str, Any]) -> None:
    changing = {name for name, value in values.items() if differs(agent, name, value)}
    # Even an unchanged secret is refused, or the response would reveal whether a guess was right.
    changing |= values.keys() & AGENT_SECRETS
    if agent.locked and (fixed := sorted(map(_as_written, changing & set(LOCKED_FIELDS)))):
        raise NotAllowed("agent_locked", f"The operator has locked this agent's {', '.join(fixed)}.")


def require_secrets_again(row: ModelFields, values: Mapping[str, Any]) -> None:
    kept = [name for name in row.secrets_to_reenter(values.get("backend")) if name not in values]
    for field in ADDRESS_FIELDS:
        if kept and field in values and differs(row, field, values[field]):
            raise ValidationError(dict.fromkeys(kept, f"{field} has changed, so give this again, or null."))


def delete_agent(agent: Agent) -> None:
    if is_in_use(agent):
        raise WrongState("agent_in_use", "The agent has channels, chats, sessions or jobs.")
    agent.delete()


def is_in_use(agent: Agent) -> bool:
    """Whether any row prevents deleting it. Django's own check would load every such row."""
    return Session.objects.filter(owner__placeholder_for=agent).exists() or any(
        relation.related_model._default_manager.filter(**{relation.field.name: agent}).exists()
        for relation in Agent._meta.get_fields(include_hidden=True)
        if isinstance(relation, ManyToOneRel) and relation.on_delete is RESTRICT
    )


def save_agent(agent: Agent) -> None:
    """Clears the warnings and the keep-warm plan, since they describe the old settings."""
    if not agent.health.is_failing:
        agent.unhealthy_since, agent.unhealthy_reason = None, ""
    agent.warning = ""
    agent.keep_warm_plan = agent.observed_window = agent.down_until = None
    address = {name: getattr(agent, name) for name in ADDRESS_FIELDS}
    if Agent.objects.filter(pk=agent.pk).exclude(**address).exists():
        agent.address_changed_at = timezone.now()
    agent.save()
    recheck_caches(agent.tenant_id)


def configure_policy(tenant: Tenant, data: Any, *, platform: str = "", chat_type: str = "") -> Change:
    """Replaces the whole policy. Null removes the policy of a platform or a chat type."""
    target = {"tenant": tenant, "platform": platform, "chat_type": chat_type}
    stored = ResetPolicy.objects.filter(**target).first()
    if data is None and (platform or chat_type):
        if stored:
            delete_policy(stored)
        return Change.REMOVED if stored else Change.UNCHANGED
    policy = Policy.from_dict(data)
    if stored and stored.policy == policy:
        return Change.UNCHANGED
    row = stored or ResetPolicy(**target)
    row.policy = policy
    row.full_clean()
    save_policy(row)
    return Change.UPDATED if stored else Change.CREATED


def save_policy(row: ResetPolicy) -> None:
    row.save()
    recheck_open_sessions(row.tenant_id)


def delete_policy(row: ResetPolicy) -> None:
    row.delete()
    recheck_open_sessions(row.tenant_id)
