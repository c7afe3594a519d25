Path = tuple[str | int, ...]


class TenantFileError(Exception):
    """Every problem that was found, one a line. None repeats a secret."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def at(path: Path, message: str) -> str:
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    return f"{where}: {message}" if where else message
