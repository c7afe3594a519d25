from django.db import connection


def release_connection() -> None:
    """Before anything slow, since a few connections must serve hundreds of threads."""
    if not connection.in_atomic_block:
        connection.close()
