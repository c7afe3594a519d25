"""`init` in the admin: one page that takes a tenant's owner to a model, a bot and a first answer."""

from contextlib import suppress
from itertools import count
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from rest_framework import serializers

from channels_app.accounts.configure import save_channel
from channels_app.accounts.health import check_channel
from channels_app.admin.channel_form import has_public_url, mode_help, working_mode
from channels_app.admin.progress import Progress, progress_of
from channels_app.inbound.invitations import LASTS_HOURS, invitation_code
from channels_app.models import Channel, ChannelUser
from channels_app.platforms.registry import ADAPTERS, is_hosted
from config.ops.onboarding.choices import BACKENDS, stored_model
from config.ops.onboarding.guide_forms import BotStep, ModelStep, bot_step
from config.ops.onboarding.tenant_file import Contents
from sessions_app.admin.agents.labels import LABELS
from sessions_app.admin.common.display import page_url
from sessions_app.admin.common.scope import actor_of, may, visible_tenants
from sessions_app.admin.common.sentences import worded
from sessions_app.core.database import one_at_a_time
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.errors import NotAllowed, WrongState
from sessions_app.core.text import one_line
from sessions_app.core.validation import flatten_errors
from sessions_app.models import Agent, Tenant
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.audit import audit
from sessions_app.tenants.configure import configure_agent
from sessions_app.tenants.staff import Right
from sessions_app.turns.checks.agents import check_agent
from sessions_app.usage.budgets import BudgetExhausted

_MOST_WAITING = 5


def guide(request: HttpRequest, slug: str, *, live: bool = False) -> HttpResponse:
    tenant = visible_tenants().filter(slug=slug.replace("\x00", ""), deleting_since=None).first()
    if tenant is None:
        raise Http404
    if not may(Right.MANAGE, row=tenant):
        raise PermissionDenied(_("Only an owner can set a tenant up."))
    here = reverse("set_up", args=[tenant.slug])
    with tenant_scope(tenant.pk):
        progress = progress_of(tenant)
        model_form, bot_form = _model_form(request, tenant, progress), _bot_form(request, tenant, progress)
        if request.method == "POST" and _carry_out(request, tenant, progress, model_form, bot_form):
            return HttpResponseRedirect(here)
        context = {
            "title": _("Set up %(tenant)s") % {"tenant": tenant},
            "tenant": tenant,
            "here": here,
            "progress": progress,
            "model_form": model_form,
            "bot_form": bot_form,
            **_about_the_bot(request, progress),
        }
    if live:
        return TemplateResponse(request, "admin/set_up/steps.html", context)
    return TemplateResponse(request, "admin/set_up/guide.html", admin.site.each_context(request) | context)


def _form_arguments(request: HttpRequest, step: str) -> dict[str, Any]:
    data = request.POST if request.POST.get("step") == step else None
    return {"data": data, "page": f"{request.user.pk} {request.get_full_path()} {step}"}


def _model_form(request: HttpRequest, tenant: Tenant, progress: Progress) -> ModelStep | None:
    """Not for an agent that works or has been in use, so that the guide cannot undo a running bot."""
    agent = progress.agent
    if tenant.suspended_at or progress.model_works or progress.has_answered:
        return None
    if agent and (agent.backend not in BACKENDS or (agent.locked and not request.user.is_superuser)):
        return None
    return ModelStep(stored=stored_model(agent) if agent else None, **_form_arguments(request, "model"))


def _bot_form(request: HttpRequest, tenant: Tenant, progress: Progress) -> BotStep | None:
    platform = request.GET.get("platform", "")
    if tenant.suspended_at or progress.channel or not progress.agent or platform not in ADAPTERS:
        return None
    channel = Channel(tenant=tenant, agent=progress.agent, platform=platform, mode=working_mode(platform))
    return bot_step(platform)(instance=channel, **_form_arguments(request, "bot"))


def _carry_out(
    request: HttpRequest, tenant: Tenant, progress: Progress, model: ModelStep | None, bot: BotStep | None
) -> bool:
    """False if the form is to be shown again."""
    if model and model.is_bound:
        return model.is_valid() and _connect_model(request, tenant, progress.agent, model)
    if bot and bot.is_bound:
        return bot.is_valid() and _connect_bot(request, tenant, bot)
    return _too_late(request)


def _too_late(request: HttpRequest) -> bool:
    messages.warning(
        request, _("Nothing was saved, since the set-up has changed since that page was loaded.")
    )
    return True


def _connect_model(request: HttpRequest, tenant: Tenant, agent: Agent | None, form: ModelStep) -> bool:
    chosen, slug = form.chosen, agent.slug if agent else DEFAULT_AGENT
    values = {name: getattr(chosen, name) or None for name in ("backend", "base_url", "model", "api_key")}
    try:
        with transaction.atomic():
            one_at_a_time(f"set-up {tenant.pk}")
            if progress_of(tenant).agent != agent:
                return _too_late(request)
            if is_new := not Agent.objects.filter(slug=slug).exists():
                values["system_prompt"] = Contents.system_prompt
            agent = configure_agent(tenant, {"slug": slug, **values}, by_operator=request.user.is_superuser)[
                0
            ]
            if is_new:
                agent.update(created_by_id=request.user.pk)
            audit(actor_of(request), "create" if is_new else "change", agent, agent.slug)
    except NotAllowed as refusal:
        form.add_error(None, str(refusal))
        return False
    except (ValidationError, serializers.ValidationError) as error:
        for path, problem in flatten_errors(serializers.as_serializer_error(error)):
            form.add_error(None, f"{LABELS.get(str(path[0]), path[0])}: {problem}")
        return False
    try:
        check_agent(agent)
    except (BudgetExhausted, NotAllowed, WrongState) as refusal:
        messages.error(
            request, _("The model is saved, but cannot be tried. %(why)s") % {"why": worded(refusal)}
        )
    if form.listing and chosen.model in form.listing.retiring:
        messages.warning(request, _("Its vendor is retiring this model. Choose another before it ends."))
    return True


def _connect_bot(request: HttpRequest, tenant: Tenant, form: BotStep) -> bool:
    channel = form.instance
    with transaction.atomic():
        one_at_a_time(f"set-up {tenant.pk}")
        if progress_of(tenant).channel:
            return _too_late(request)
        taken = set(Channel.objects.values_list("slug", flat=True))
        slugs = (channel.platform if number == 1 else f"{channel.platform}-{number}" for number in count(1))
        channel.slug = next(slug for slug in slugs if slug not in taken)
        save_channel(channel)
        channel.update(bot_name=one_line(form.bot_name, 255))  # for the link that opens it
        audit(actor_of(request), "create", channel, channel.slug)
    if channel.credentials or is_hosted(channel.platform):
        check_channel(channel)
    return True


def _about_the_bot(request: HttpRequest, progress: Progress) -> dict[str, Any]:
    channel = progress.channel
    platform = channel.platform if channel else request.GET.get("platform", "")
    about: dict[str, Any] = {
        "platforms": {name: kind.capabilities.title for name, kind in ADAPTERS.items()},
        "platform": platform,
    }
    if kind := ADAPTERS.get(platform):
        about["preparation"] = kind.preparation
        about["shows_webhook_url"] = not kind.sets_own_webhook
        if working_mode(platform) == Channel.Mode.WEBHOOK and not (has_public_url() or is_hosted(platform)):
            about["lacks"] = mode_help(platform)
    if channel is None:
        return about
    if kind:
        with suppress(UnreadableSecret):  # its health says so
            about["invite_url"] = channel.adapter().invite_url()
    about["chat_url"] = channel.page_url and request.build_absolute_uri(channel.page_url)
    if platform == "weixin" and not progress.bot_receives:
        about["login_url"] = page_url(channel, "weixin_login")
    if not channel.admins and channel.access != Channel.Access.OPEN:
        about |= {"code": invitation_code(channel, timezone.now()), "code_hours": LASTS_HOURS}
    waiting = ChannelUser.objects.filter(
        channel=channel, status=ChannelUser.Status.PENDING, pairing_expires_at__gt=timezone.now()
    )
    return about | {"waiting": list(waiting.order_by("-pairing_expires_at")[:_MOST_WAITING])}
