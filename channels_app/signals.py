from django.dispatch import Signal

# chat, source_id, error: every part of a message is sent or has failed. Sent under the chat's lock.
message_ended = Signal()
