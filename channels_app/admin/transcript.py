"""Messages laid out as a chat, in a fixed number of queries."""

from collections import defaultdict
from dataclasses import dataclass, field

from django.db.models import QuerySet

from channels_app.admin.approval_cards import Card, cards_of
from channels_app.admin.staff_messages import deliveries_of
from channels_app.models import Delivery
from sessions_app.admin.common.scope import may
from sessions_app.attachments.rows import attachments_of
from sessions_app.conversations.context.context import is_within
from sessions_app.conversations.memory.shown import Found, show_recalled
from sessions_app.conversations.outbox import Kind
from sessions_app.conversations.takeover import staff_author
from sessions_app.models import Approval, Attachment, Compaction, Feedback, Message, Session, Turn
from sessions_app.tenants.staff import Right

PAGE = 60


@dataclass
class Line:
    message: Message
    is_inherited: bool
    is_left_out: bool
    attachments: list[Attachment]
    deliveries: list[Delivery]
    compactions: list[Compaction]  # those whose last summarised message is this one
    approvals: list[Card]  # of its tool calls
    feedback: list[Feedback]
    results: list[Message] = field(default_factory=list)  # of its tool calls
    result_files: list[Attachment] = field(default_factory=list)
    recalled: list[Found] = field(default_factory=list)  # by those calls
    ends_inheritance: bool = False

    @property
    def staff_author(self) -> str:
        return staff_author(self.message.label)

    @property
    def is_by_staff(self) -> bool:
        return self.message.addressee_ids is not None or bool(self.staff_author)

    @property
    def files_sent(self) -> list[Attachment]:
        return [one for one in self.result_files if one.origin == Attachment.Origin.SENT]

    @property
    def files_for_model(self) -> list[Attachment]:
        return [one for one in self.result_files if one.origin != Attachment.Origin.SENT]

    @property
    def has_not_arrived(self) -> bool:
        return any(part.is_unsent for part in self.deliveries)


@dataclass(frozen=True)
class Transcript:
    lines: list[Line]
    carried_over: list[Compaction]
    earlier_than: int | None  # where the page before this one ends


def transcript_of(session: Session, messages: QuerySet[Message], *, marks_cuts: bool = True) -> Transcript:
    """The last page of `messages`."""
    newest = list(messages.select_related("sender").defer("replay").reverse()[: PAGE + 1])
    page, has_earlier = newest[:PAGE][::-1], len(newest) > PAGE
    attachments, deliveries = attachments_of(page), _answer_deliveries(page)
    compactions = _compactions(session, page, has_earlier) if marks_cuts else defaultdict(list)
    by_staff = deliveries_of(page, session.chat_id)
    approvals, feedback = _approvals(page), _feedback(page)
    found = show_recalled(page, session)
    lines: list[Line] = []
    said = (one for one in page if one.role == Message.Role.ASSISTANT and (one.content or one.attachment_ids))
    last_said = {one.turn_id: one for one in said}
    for one in page:
        files = [attachments[pk] for pk in one.attachment_ids if pk in attachments]
        if one.role == Message.Role.TOOL and lines and lines[-1].message.tool_calls:
            lines[-1].results.append(one)
            lines[-1].result_files += files
            lines[-1].compactions += compactions[one.number]
        else:
            is_answer = last_said.get(one.turn_id) is one
            lines.append(
                Line(
                    one,
                    is_inherited=one.session_id != session.pk,
                    is_left_out=marks_cuts and is_within(one.number, session.left_out),
                    attachments=files,
                    deliveries=deliveries[one.turn_id] if is_answer else by_staff.get(one.pk, []),
                    compactions=compactions[one.number],
                    approvals=approvals[one.pk],
                    feedback=feedback[one.turn_id] if is_answer else [],
                )
            )
        lines[-1].recalled += [found[one.pk]] if one.pk in found else []
        lines[-1].ends_inheritance = one.number == session.inherited_count
    return Transcript(lines, compactions[0], page[0].number if has_earlier else None)


def turn_context(turn: Turn) -> dict[str, Transcript]:
    """For the template `exchange.html`."""
    if not may(Right.READ_TRANSCRIPTS, row=turn):
        return {}
    said = Message.objects.filter(turn=turn, session=turn.session_id).order_by("number")
    return {"transcript": transcript_of(turn.session, said, marks_cuts=False)}


def _approvals(page: list[Message]) -> defaultdict[str, list[Card]]:
    by_step: defaultdict[str, list[Card]] = defaultdict(list)
    for card in cards_of(Approval.objects.filter(step__in=[one.pk for one in page if one.tool_calls])):
        by_step[card.approval.step_id].append(card)
    return by_step


def _feedback(page: list[Message]) -> defaultdict[str | None, list[Feedback]]:
    by_turn: defaultdict[str | None, list[Feedback]] = defaultdict(list)
    thumbs = Feedback.objects.filter(turn__in={one.turn_id for one in page})
    for one in thumbs.select_related("sender").order_by("pk"):
        by_turn[one.turn_id].append(one)
    return by_turn


def _answer_deliveries(page: list[Message]) -> defaultdict[str | None, list[Delivery]]:
    by_turn: defaultdict[str | None, list[Delivery]] = defaultdict(list)
    parts = Delivery.objects.filter(
        turn__in={one.turn_id for one in page}, kind__in=(Kind.ANSWER, Kind.JOB_ANSWER)
    )
    for part in parts.defer("formatted_text", "plain_text").order_by("number"):
        by_turn[part.turn_id].append(part)
    return by_turn


def _compactions(
    session: Session, page: list[Message], has_earlier: bool
) -> defaultdict[int, list[Compaction]]:
    by_number: defaultdict[int, list[Compaction]] = defaultdict(list)
    ends = [one.number for one in page] + ([] if has_earlier else [0])
    made = Compaction.objects.filter(session=session) | Compaction.objects.filter(pk=session.compaction_id)
    for compaction in made.filter(through__in=ends).order_by("pk"):
        by_number[compaction.through].append(compaction)
    return by_number
