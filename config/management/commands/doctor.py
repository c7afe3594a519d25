from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from config.ops.data.command import DataCommand
from config.ops.doctor.examination import PARTS, examine
from config.ops.doctor.findings import Verdict
from config.ops.terminal import terminal_safe, without_warnings_logged


class Command(DataCommand):
    help = "Check the database, processes, sign-in, agents, channels and webhooks, and say what to mend."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
        parser.add_argument("--tenant", metavar="SLUG", help="by default, every tenant")
        parser.add_argument(
            "--agent", nargs="+", action="extend", default=[], metavar="SLUG", help="only these agents"
        )
        parser.add_argument(
            "--channel", nargs="+", action="extend", default=[], metavar="SLUG", help="only these channels"
        )

    def handle(
        self, *args: Any, parts: list[str], agent: list[str], channel: list[str], **options: Any
    ) -> None:
        if unknown := [part for part in parts if part not in PARTS]:
            raise CommandError(f"There is no part {unknown[0]!r}. There are: {', '.join(PARTS)}.")
        named = [part for part, slugs in (("agents", agent), ("channels", channel)) if slugs]
        if named and not options["tenant"]:
            raise CommandError("--agent and --channel need --tenant.")
        failures = 0
        try:
            with without_warnings_logged(options["verbosity"]):
                for finding in examine([*parts, *named] or PARTS, options["tenant"], agent, channel):
                    self.say(terminal_safe(f"{finding.verdict:<9}{finding.subject}: {finding.detail}"))
                    if finding.remedy:
                        self.say(f"{'':<9}To mend: {finding.remedy}")
                    failures += finding.verdict == Verdict.FAILED
        except KeyboardInterrupt:
            raise CommandError("Stopped.", returncode=130) from None
        if failures:
            raise CommandError(f"{failures} failed.")
