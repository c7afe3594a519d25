"""Answering a user: model steps and tool calls until there is an answer, and what the chat gets of each."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from django.conf import settings
from django.utils import timezone

from sessions_app.attachments.rows import files_sent_in
from sessions_app.attachments.staging import Stage, staging
from sessions_app.backends.base import BackendError, Completion, Failure, ToolCall
from sessions_app.conversations.context.context import Context, Exchange
from sessions_app.conversations.context.store import load_context
from sessions_app.conversations.corrections import ready_corrections
from sessions_app.conversations.outbox import Kind, OutgoingText, outbox
from sessions_app.conversations.turn_queue import end_turn
from sessions_app.core.signals import jobs_returned, person_wanted
from sessions_app.core.text import joined, storable
from sessions_app.models import Attachment, Message, Turn
from sessions_app.texts.speaking import say
from sessions_app.tools.registry import BUILTIN_TOOLS, SHOWN_TO_USER
from sessions_app.turns.attachments import gather_attachments, tell_of_unseen_files
from sessions_app.turns.claim import take_in
from sessions_app.turns.files_out import AnswersFiles
from sessions_app.turns.finish import call_person, is_silent, post_held_notices, say_nothing, tell
from sessions_app.turns.model_step import Step
from sessions_app.turns.names import fill_in_names
from sessions_app.turns.run import TurnRun
from sessions_app.turns.summarising import carry_over
from sessions_app.turns.tools.approving import open_approval_of
from sessions_app.turns.tools.toolbox import Toolbox, open_toolbox

_MORE_CALLS = "[note to you: you made further calls, which did not run. Make again any that you still need.]"


def respond(run: TurnRun) -> None:
    with staging(run.turn.tenant_id) as stage:
        _respond(run, stage)


def _respond(run: TurnRun, stage: Stage) -> None:
    with ExitStack() as signs:
        if (chat := run.session.chat) and not run.turn.is_unprompted:
            signs.enter_context(outbox().typing(chat, run.in_reply_to))
            run.live = signs.enter_context(outbox().previewing(chat, run.in_reply_to, run.turn))
        fill_in_names(run)
        context = _context_with_attachments(run)
        if run.session.awaits_carry_over:
            carry_over(run)
            context = load_context(run.session, run.turn.pk)
        with open_toolbox(run) as toolbox:
            if approval := open_approval_of(run.turn):
                calls = [ToolCall(**call) for call in approval.step.tool_calls[approval.position :]]
                toolbox.carry_out_all(calls, approval.note)
            if approval or toolbox.changed_question:
                context = load_context(run.session, run.turn.pk)
            so_far, last = _step_until_answered(run, toolbox, context)
        files = AnswersFiles.staged(stage, last.attachments if last else ())
        if last and not (last.text or files.rows):
            raise BackendError(Failure.EMPTY_ANSWER, " ".join(["The agent gave no text.", *files.problems]))
        draft = _draft(run, so_far, last.text if last else "", files.rows, is_last=True)
    with run.commit():
        if draft and not _steps(so_far):
            post_held_notices(run.session, run.turn, run.in_reply_to)
        send = draft.post_for_this_thread(run.in_reply_to, run.turn) if draft else None
        if last:
            files.record(run, run.add_step(last, toolbox.specs))
            _follow_up(run, last)
        elif not (run.turn.is_unprompted or run.turn.asks_for_person or _was_confirmed(so_far)):
            # Its last words may have been "Let me look that up."
            tell(run.session, run.turn, run.in_reply_to, say("answer_missing"))
        call_person(run.session, run.turn, run.in_reply_to)
        end_turn(run.session, run.turn, Turn.Status.COMPLETED, timezone.now())
    run.send_answer = send


def _context_with_attachments(run: TurnRun) -> Context:
    context = load_context(run.session, run.turn.pk)
    if not any(message.attachment_ids for exchange in context.exchanges for message in exchange.messages):
        return context
    gather_attachments(run)
    return load_context(run.session, run.turn.pk)


def _step_until_answered(
    run: TurnRun, toolbox: Toolbox, context: Context
) -> tuple[Exchange, Completion | None]:
    """Returns the turn's stored messages and its last step, which is None if the model had nothing to add.

    It continues from the stored messages, so a worker that takes over repeats no tool call.
    """
    out_of_steps = BackendError(Failure.MAX_TURNS, f"No answer within max_turns ({run.session.step_limit}).")
    while True:
        assert context.current
        if (run.is_resumed or _steps(context.current)) and _take_corrections(run):
            context = _context_with_attachments(run)
        context = replace(context, tools=toolbox.specs)
        so_far = context.current
        assert so_far
        steps = len(_steps(so_far))
        if steps and run.agent.kind.self_contained:
            raise BackendError(Failure.UNAVAILABLE, "Its worker stopped after tools had run.")
        if steps >= run.session.step_limit:
            raise out_of_steps
        if run.turn.kind == Turn.Kind.JOB and run.turn.total_tokens >= settings.THROUGHLINE_MAX_JOB_TOKENS:
            raise BackendError(Failure.TOKEN_LIMIT, "No answer within THROUGHLINE_MAX_JOB_TOKENS.")
        try:
            completion = Step(run, toolbox, context, steps + 1).take()
        except BackendError as error:
            if error.failure is Failure.EMPTY_ANSWER and not error.cut_off and _needs_no_more(run, so_far):
                return so_far, None
            if not run.fall_back(error):
                raise
            context = load_context(run.session, run.turn.pk)  # as the next model is to be shown it
            continue
        tell_of_unseen_files(run, run.first_asked)
        if not completion.tool_calls:
            return so_far, completion
        if steps + 1 >= run.session.step_limit:  # no step is left in which to say what these calls did
            if completion.text:
                _store_step(run, toolbox, so_far, replace(completion, tool_calls=(), replay={}))
            raise out_of_steps
        _store_step(run, toolbox, so_far, completion)
        toolbox.carry_out_all(completion.tool_calls, _MORE_CALLS if completion.lacks_calls else "")
        context = load_context(run.session, run.turn.pk)


def _take_corrections(run: TurnRun) -> bool:
    if not ready_corrections(run.session, run.turn, timezone.now()):  # seldom, so first without the locks
        return False
    with run.commit():
        if corrections := ready_corrections(run.session, run.turn, timezone.now()):
            run.adopt(take_in(run.session, run.turn, corrections))
            Turn.objects.filter(pk=corrections[0].turn_id, inbound_messages=None).delete()
    fill_in_names(run)
    return True


def _store_step(run: TurnRun, toolbox: Toolbox, so_far: Exchange, step: Completion) -> None:
    draft = _draft(run, so_far, step.text, is_last=False)
    run.live.follow(str)
    with run.commit():
        if draft and not _steps(so_far):
            post_held_notices(run.session, run.turn, run.in_reply_to)
        if draft:
            draft.post(run.in_reply_to, run.turn)
        run.add_step(step, toolbox.specs)


def _draft(
    run: TurnRun, so_far: Exchange, text: str, files: Sequence[Attachment] = (), *, is_last: bool
) -> OutgoingText | None:
    """A step's text goes out at once. Where the platform rations sends, all go together at the end."""
    if (chat := run.session.chat) is None:
        return None
    earlier, text = [step.content for step in _steps(so_far) if step.content], storable(text)
    text = "" if is_silent(run.session, run.turn, text) else text
    if outbox().rations_sends(chat):
        text, files = (joined([*earlier, text]), [*files_sent_in(run.turn), *files]) if is_last else ("", [])
    elif [text] == earlier[-1:]:
        text = ""
    return run.live.end_with(outbox().draft(chat, text, Kind.ANSWER, files)) if text or files else None


def _follow_up(run: TurnRun, last: Completion) -> None:
    if is_silent(run.session, run.turn, last.text):
        say_nothing(run.session, run.turn, run.in_reply_to)
    elif last.cut_off:
        run.turn.update(cut_off=True)
        notice = say("answer_cut_off")
        tell(run.session, run.turn, run.in_reply_to, notice)
    if last.lost_call:
        notice = say("answer_tool_lost")
        tell(run.session, run.turn, run.in_reply_to, notice)
    if last.jobs:
        jobs_returned.send(Turn, session=run.session, turn=run.turn, jobs=last.jobs)
    if last.asks_for_person:
        person_wanted.send(Turn, session=run.session, turn=run.turn)


def _steps(exchange: Exchange) -> list[Message]:
    return [message for message in exchange.messages if message.role == Message.Role.ASSISTANT]


def _last_results(so_far: Exchange) -> list[Message]:
    return [one for step in _steps(so_far)[-1:] for one in so_far.results if one.number > step.number]


def _needs_no_more(run: TurnRun, so_far: Exchange) -> bool:
    """Whether the last tool calls worked, and the user has had a confirmation, a file or words."""
    if run.turn.is_unprompted:  # saying nothing is an answer then
        return True
    results = _last_results(so_far)
    if run.turn.kind == Turn.Kind.JOB or not results or any(one.is_error for one in results):
        return False
    if so_far.messages[-1].role == Message.Role.USER:  # a correction, which has had no answer
        return False
    has_said = any(step.content for step in _steps(so_far)) or bool(files_sent_in(run.turn))
    return run.turn.asks_for_person or _was_confirmed(so_far) or has_said


def _was_confirmed(so_far: Exchange) -> bool:
    are_ours = all(call["name"] in BUILTIN_TOOLS for call in _steps(so_far)[-1].tool_calls)
    return are_ours and all(one.content.endswith(SHOWN_TO_USER) for one in _last_results(so_far))
