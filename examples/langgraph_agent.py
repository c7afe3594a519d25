"""A LangGraph graph as a Throughline `http` agent. It keeps a shopping list, and needs no model.

pip install langgraph standardwebhooks
SIGNING_SECRET=whsec_... python examples/langgraph_agent.py [PORT]
"""

import json
import os
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, TypedDict

from langgraph.graph import START, StateGraph
from langsmith import tracing_context
from standardwebhooks import Webhook, WebhookVerificationError


class Shopping(TypedDict):
    said: list[str]
    items: list[str]
    reply: str


def requested_items(state: Shopping) -> list[str]:
    return [line[len("add ") :].strip() for line in state["said"] if line.lower().startswith("add ")]


def route(state: Shopping) -> Literal["add", "answer"]:
    return "add" if requested_items(state) else "answer"


def add(state: Shopping) -> dict[str, Any]:
    return {"items": state["items"] + requested_items(state)}


def answer(state: Shopping) -> dict[str, Any]:
    """A real agent would call its model here."""
    listed = ", ".join(state["items"])
    return {"reply": f"On your list: {listed}." if listed else 'Your list is empty. Say "add milk".'}


builder = StateGraph(Shopping).add_node(add).add_node(answer)
graph = builder.add_conditional_edges(START, route).add_edge("add", "answer").compile()


def take_turn(turn: dict[str, Any]) -> dict[str, Any]:
    # The list travels in `state`, not in a checkpointer, so a retry, a reset or a branch needs no code.
    items = (turn["state"] or {}).get("items", [])
    said = [message["content"] for message in turn["new_messages"]]
    with tracing_context(enabled=False):  # or LANGSMITH_TRACING would upload what users say
        result = graph.invoke({"said": said, "items": items, "reply": ""})
    return {"text": result["reply"], "state": {"items": result["items"]}}


class Handler(BaseHTTPRequestHandler):
    webhook: Webhook

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            turn = self.webhook.verify(body, dict(self.headers))
        except WebhookVerificationError as error:
            self.send_json(401, {"error": str(error)})
        else:
            self.send_json(200, take_turn(turn))

    def send_json(self, status: int, reply: dict[str, Any]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


if __name__ == "__main__":
    Handler.webhook = Webhook(os.environ["SIGNING_SECRET"])
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8100
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server, suppress(KeyboardInterrupt):
        print(f"Listening on http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()
