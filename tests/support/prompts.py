from tests.fakes.model import text_of


def said(call):
    """The texts in a request to the model."""
    return [text_of(message["content"]) for message in call["messages"]]
