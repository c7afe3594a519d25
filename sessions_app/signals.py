"""How the layers above hear of a turn. Each is sent inside the transaction, under the session's lock."""

from django.dispatch import Signal

turn_ended = Signal()  # turn
jobs_returned = Signal()  # session, turn, jobs: an agent's answer asks for these jobs
