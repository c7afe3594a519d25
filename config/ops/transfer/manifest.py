"""What a file holds: the manifest, records of rows, `END_OF_ROWS`, and each stored file's name and bytes."""

from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints

# Ids become names of folders.
ID_PATTERN = r"[0-9A-Za-z_-]{1,64}"
END_OF_ROWS = {"end": "rows"}
LENT = "lent "  # with a slug, it stands for a lent model's identity, which has the operator's address


class StaffMember(BaseModel):
    username: str
    email: str
    role: str
    reads_transcripts: bool


class Manifest(BaseModel):
    # `copy` and `move` hold the whole tenant, and `rest` what the old install held during a move.
    kind: Literal["copy", "move", "rest"]
    version: str
    migrations: set[tuple[str, str]]
    tenant_id: Annotated[str, StringConstraints(pattern=r"^ten_[0-9a-f]{1,44}$")]
    slug: str
    move_id: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{0,32}$")] = ""
    rows: int = 0
    files: int = 0
    lent_models: list[str] = []
    staff: list[StaffMember] = []
