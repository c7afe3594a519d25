"""Requests and replies of OpenAI's Responses API."""
