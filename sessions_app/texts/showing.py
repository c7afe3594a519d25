"""A tenant's texts as its staff and the API are shown them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sessions_app.models import Tenant
from sessions_app.texts.catalogue import GROUPS
from sessions_app.texts.samples import preview, samples_for
from sessions_app.texts.speaking import speaking_for, wordings_of
from sessions_app.texts.text import Text

if TYPE_CHECKING:
    from django.utils.functional import _StrOrPromise as StrOrPromise


@dataclass(frozen=True)
class Placeholder:
    name: str
    sample: str
    is_required: bool


@dataclass(frozen=True)
class Shown:
    """What chat users would read is in the tenant's language, and the rest in the reader's."""

    text: Text
    group: "StrOrPromise"
    default: str
    wording: str | None
    preview: str
    placeholders: list[Placeholder]


def shown_to(tenant: Tenant, texts: Iterable[Text]) -> list[Shown]:
    titles = {text.key: group.title for group in GROUPS for text in group.texts}
    wordings = wordings_of(tenant)
    with speaking_for(tenant):
        return [
            Shown(
                one,
                titles[one.key],
                one.default_wording,
                wordings.get(one.key),
                preview(tenant, one, wordings.get(one.key)),
                _placeholders(tenant, one),
            )
            for one in texts
        ]


def _placeholders(tenant: Tenant, text: Text) -> list[Placeholder]:
    samples = samples_for(tenant, text)
    return [Placeholder(name, str(sample), name in text.needs) for name, sample in samples.items()]
