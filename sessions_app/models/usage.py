from typing import Any

from django.db import models

from sessions_app.backends.base import Usage

TOKEN_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class TokenCounts(models.Model):
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    cache_read_tokens = models.PositiveBigIntegerField(default=0)
    cache_write_tokens = models.PositiveBigIntegerField(default=0)
    tokens_estimated = models.BooleanField(default=False, help_text="A back end reported no usage.")

    class Meta:
        abstract = True

    @property
    def total_tokens(self) -> int:
        return sum(getattr(self, name) for name in TOKEN_COUNTS)

    def counts_plus(self, usage: Usage) -> dict[str, Any]:
        counts = {name: getattr(self, name) + getattr(usage, name) for name in TOKEN_COUNTS}
        return counts | {"tokens_estimated": self.tokens_estimated or usage.estimated}
