"""Why an attachment does not reach the model. The values are stored."""

from django.db import models


class Problem(models.TextChoices):
    TOO_LARGE = "too_large"
    TOO_MANY = "too_many"
    NOT_DOWNLOADED = "not_downloaded"
    UNSUPPORTED = "unsupported"
    UNREADABLE = "unreadable"  # damaged, locked, or too costly to decode
    UNKNOWN_ENCODING = "unknown_encoding"  # only in rows that the first release stored
    NO_TEXT = "no_text"
    IMAGES_NOT_ACCEPTED = "images_not_accepted"
    NO_TRANSCRIPT = "no_transcript"
    NO_FILES_HERE = "not_on_this_platform"
    QUOTE_NOT_FOUND = "quote_not_found"
    FORWARD_NOT_FOUND = "forward_not_found"


class Unusable(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
