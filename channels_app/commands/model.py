"""The /model command."""

import unicodedata

from django.utils.translation import gettext_lazy

from channels_app.commands.registry import Declined, Invocation, command
from sessions_app.conversations.model_change import choose_model
from sessions_app.conversations.model_choice import agent_for, chosen_model, offered_models
from sessions_app.models import Agent, Session
from sessions_app.models.named_model import OWN_MODEL
from sessions_app.texts.speaking import say
from sessions_app.usage.pricing import refusal_of


@command("model", gettext_lazy("List the models, or switch this chat to one"))
def model(call: Invocation) -> str:
    chat, session = call.state.chat, call.state.open_session
    if not chat.agent.kind.summarises:
        raise Declined(say("model_unsupported"))
    # Those that are gone keep their numbers, so that a list which someone is reading stays true.
    offered = {slug: chat.agent.using(slug) for slug in offered_models(chat.agent)}
    if not (typed := unicodedata.normalize("NFKC", call.argument).strip().lower()):
        return "\n".join([*_listed(offered, chosen_model(chat)), *fallback_lines(session)])
    if (slug := _meant(typed, offered)) is None:
        raise Declined("\n".join([say("model_unknown"), *_listed(offered, chosen_model(chat))]))
    call.require_control()
    named = {"model": offered[slug].model_title}
    if slug != OWN_MODEL and offered[slug].in_force.is_missing:
        raise Declined(say("model_gone", **named))
    if slug != OWN_MODEL and refusal_of(offered[slug]):
        raise Declined(say("model_unpriced", **named))
    choose_model(chat, slug)
    if session:
        session.fallback, session.fallback_until = "", None
    return say("model_switched", **named)


def fallback_lines(session: Session | None) -> list[str]:
    if session and (agent := agent_for(session)).model_slug != chosen_model(session.chat):
        return [say("model_fallback", model=agent.model_title)]
    return []


def _meant(typed: str, offered: dict[str, Agent]) -> str | None:
    """A number as listed, or else a slug, or else a vendor's name that only one of them has."""
    ids = [agent.in_force.model.lower() for agent in offered.values()]
    names = {one: slug for one, slug in zip(ids, offered, strict=True) if ids.count(one) == 1}
    names |= {"默认": OWN_MODEL, offered[OWN_MODEL].own_model_slug: OWN_MODEL}
    names |= {slug: slug for slug in offered}
    return (names | {str(number): slug for number, slug in enumerate(offered, 1)}).get(typed)


def _listed(offered: dict[str, Agent], present: str) -> list[str]:
    if len(offered) == 1:
        return [say("model_only_one", model=offered[OWN_MODEL].model_title)]
    lines = []
    for number, (slug, agent) in enumerate(offered.items(), 1):
        notes = [say("model_mark_default")] if slug == OWN_MODEL else []
        notes += [say("model_mark_gone")] if agent.in_force.is_missing else []
        notes += [say("model_mark_chosen")] if slug == present else []
        lines.append(" – ".join([f"{number}. {agent.model_title}", *notes]))
    return [*lines, say("model_how")]
