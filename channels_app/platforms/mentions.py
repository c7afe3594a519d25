"""Taking the bot's own mentions out of a message."""

_SPACES = (" ", "\u00a0", "\u2005", "\u3000")  # what chat apps and keyboards put beside a mention


class MessageText:
    """Collects a message piece by piece. A mention of the bot is dropped, with one space beside it."""

    def __init__(self) -> None:
        self.mentions_bot = False
        self.bot_mention_at: int | None = None
        self._names: dict[str, None] = {}
        self._pieces: list[str] = []
        self._after_bot = False

    @property
    def text(self) -> str:
        text = "".join(self._pieces)
        return text[:-1] if self._after_bot and text.endswith((*_SPACES, "\n")) else text

    @property
    def other_mentions(self) -> tuple[str, ...]:
        return tuple(self._names)

    @property
    def last_piece(self) -> str:
        return self._pieces[-1] if self._pieces else ""

    def add(self, piece: str) -> None:
        if not piece:
            return
        if self._after_bot:
            self._after_bot = False
            piece = self._close_gap(piece)
        if piece:
            self._pieces.append(piece)

    def add_bot_mention(self) -> None:
        if not self.mentions_bot:
            self.bot_mention_at = len(self.text)
        self.mentions_bot = self._after_bot = True

    def add_other_mention(self, name: str) -> None:
        self._names[name] = None
        self.add(f"@{name}")

    def _close_gap(self, following: str) -> str:
        before = self._pieces[-1][-1:] if self._pieces else "\n"
        if before == "\n" and following[0] in (*_SPACES, "\n"):
            return following[1:]
        if before in _SPACES and following[0] in _SPACES:
            return following[1:]
        if before in _SPACES and following[0] == "\n":
            self._pieces[-1] = self._pieces[-1][:-1]
        return following
