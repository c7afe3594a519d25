from typing import Any

from django.conf import settings
from django.core.management import CommandError

from config.database.schema import require_migrated
from config.ops.data.command import DataCommand
from config.ops.data.in_use import is_served_without_current_key
from config.ops.data.rotating import Tally, rotate
from config.ops.terminal import some_of

_MAX_PASSES = 4
_IDS_SHOWN = 10


class Command(DataCommand):
    help = "Encrypt every stored secret under SECRET_KEY, so that SECRET_KEY_FALLBACKS can be dropped."

    def handle(self, *args: Any, **options: Any) -> None:
        require_migrated()
        if settings.SECRET_KEY in settings.SECRET_KEY_FALLBACKS:
            raise CommandError("SECRET_KEY is among SECRET_KEY_FALLBACKS, so it has not been replaced.")
        if is_served_without_current_key():
            raise CommandError(
                "The running `serve` lacks this SECRET_KEY, and could read no secret afterwards. "
                "Stop it, or restart it with both keys."
            )
        tallies = self._rotate_until_clean()
        for tally in tallies:
            if tally.unreadable:
                self.warn(f"Cannot read {tally.column} of {some_of(tally.unreadable, _IDS_SHOWN)}.")
        if unreadable := sum(len(tally.unreadable) for tally in tallies):
            raise CommandError(
                f"Secrets that no key reads were left as they are: {unreadable:,}. "
                "Add their key to SECRET_KEY_FALLBACKS, or set them anew, and run this again."
            )
        total = sum(tally.current for tally in tallies)
        self.say(f"Every secret ({total:,}) is under SECRET_KEY. None needs SECRET_KEY_FALLBACKS.")

    def _rotate_until_clean(self) -> list[Tally]:
        """Repeat until a pass changes nothing, since a running server may write back an old value."""
        for _ in range(_MAX_PASSES):
            tallies = rotate()
            if not (changed := [tally for tally in tallies if tally.stale]):
                return tallies
            for tally in changed:
                self.say(f"  {tally.column}: {tally.stale:,} encrypted again")
        raise CommandError(
            "Secrets under an earlier key keep appearing. Give every process this SECRET_KEY, and try again."
        )
