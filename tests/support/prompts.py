from tests.fakes.model import text_of


def said(call):
    """The texts in a request to the model."""
    return [text_of(message["content"]) for message in call["messages"]]


def is_summary_request(call):
    system = text_of(call.get("system", "")) or said(call)[0]
    return system.startswith("Summarise the conversation")
