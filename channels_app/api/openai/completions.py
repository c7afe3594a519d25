"""`POST /v1/chat/completions`."""

import time
from uuid import uuid4

from django.conf import settings
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from channels_app.api.openai.answers import Answer, ChatCompletion, answer_to
from channels_app.api.openai.asking import ask
from channels_app.api.openai.base import ERROR_RESPONSES, OpenAIView
from channels_app.api.openai.chunks import Chunks
from channels_app.api.openai.errors import error_response
from channels_app.api.openai.reading import NewCompletion, read_question
from channels_app.api.openai.repeats import Repeats
from sessions_app.api.operations import operation
from sessions_app.api.waiting import EVENT_STREAM, Ending, Wait, respond_when_over, stream_until_over
from sessions_app.core.errors import Problem
from sessions_app.rules.permissions import Scope

_CHAT_HEADER = OpenApiParameter("X-Chat-Id", str, "header", description="The chat whose history is kept.")


class ChatCompletions(OpenAIView):
    replays_posts = False  # `Repeats` does it instead, since a repeat must be able to wait and to stream

    @extend_schema(parameters=[_CHAT_HEADER])
    @operation(
        "Ask an agent, in the form of OpenAI's Chat Completions",
        Scope.MESSAGES,
        body=NewCompletion,
        responses={200: ChatCompletion, (200, EVENT_STREAM): OpenApiTypes.STR, **ERROR_RESPONSES},
    )
    def post(self, request: Request) -> HttpResponseBase:
        question = read_question(self.json_body(), request.headers.get("X-Chat-Id", ""))
        agent, repeats = self.agent_named(question.model), Repeats(request, self.key)
        asked = repeats.once(lambda: ask(agent, question))
        if repeats.is_repeat:
            self.headers["Idempotent-Replayed"] = "true"
        heading = {
            "id": f"chatcmpl-{asked.turn_id or uuid4().hex}",
            "created": int(time.time()),
            "model": agent.slug,
        }
        chunks = Chunks(heading, include_usage=question.include_usage)

        def conclude(ending: Ending) -> Answer:
            if ending is not Ending.FINISHED:
                raise _unfinished_problem(ending, asked.turn_id, can_rejoin=repeats.are_recognised)
            repeats.note_received()
            return answer_to(asked)

        def respond(ending: Ending) -> HttpResponse:
            return JsonResponse(conclude(ending).as_completion(heading))

        if asked.turn_id is None and question.stream:
            return HttpResponse(chunks.opening() + chunks.closing(conclude(Ending.FINISHED)), EVENT_STREAM)
        if asked.turn_id is None:
            return respond(Ending.FINISHED)
        turn = (self.tenant.pk, asked.turn_id, settings.THROUGHLINE_COMPLETION_WAIT_SECONDS)
        if question.stream:
            return stream_until_over(self, Wait(*turn, conclude), asked.session_id, chunks)
        return respond_when_over(self, Wait(*turn, respond), error_response)


def _unfinished_problem(ending: Ending, turn_id: str | None, *, can_rejoin: bool) -> Problem:
    if ending is Ending.TIMED_OUT:
        limit = f"THROUGHLINE_COMPLETION_WAIT_SECONDS ({settings.THROUGHLINE_COMPLETION_WAIT_SECONDS:g})"
        return Problem(504, "turn_timeout", f"No answer within {limit}. The turn {turn_id} goes on.")
    detail = f"The server is stopping. The turn {turn_id} goes on."
    return Problem(503, "server_stopping", detail, retry_after=5, should_retry=can_rejoin)
