"""Turns an answer into messages: read it into blocks, then split those in a platform's dialect."""

from channels_app.markup.reading import read
from channels_app.markup.splitting import Dialect, Part, split

__all__ = ["Dialect", "Part", "read", "split"]
