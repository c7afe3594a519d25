"""The back end for OpenAI and compatible servers."""
