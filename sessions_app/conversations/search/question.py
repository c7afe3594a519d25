"""Reading a question in ordinary words, and finding its terms in a text. Pure."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from sessions_app.conversations.search.terms import LETTERS, folded
from sessions_app.conversations.search.vocabulary import CHINESE_FILLERS, ENGLISH_FILLERS, IRREGULAR_FORMS

MOST_TERMS = 40
_SHORTEST_PREFIX = 3
_LONE_CHARACTER = 0.3  # its weight beside a pair's, since most Chinese words have two
_WORD_OR_RUN = re.compile(f"([{LETTERS}]+)|([^\\W_{LETTERS}]+)")
_WORD = re.compile(f"(?<![{LETTERS}])[{LETTERS}]+")
_FILLER = re.compile("|".join(sorted(CHINESE_FILLERS, key=len, reverse=True)))
_BASE_FORM = {form: forms[0] for forms in IRREGULAR_FORMS for form in forms}
_FORMS = {forms[0]: forms for forms in IRREGULAR_FORMS}


@dataclass(frozen=True)
class Question:
    weights: dict[str, float]  # by term: the stem of a word, or one or two characters of an unspaced script
    beginnings: tuple[str, ...]  # every word with one of those stems begins with one of these, or is one of
    short_words: tuple[str, ...]  # these
    pieces: tuple[str, ...]  # the terms from unspaced scripts

    def places_in(self, text: str) -> set[tuple[int, str]]:
        """Each of its terms that the text has, with where it starts."""
        text, places = folded(text), set()
        for start in (*self.beginnings, *self.short_words, *self.pieces):
            position = text.find(start)
            while position >= 0:
                if start in self.pieces:
                    places.add((position, start))
                elif (word := _WORD.match(text, position)) and (term := _stem(word[0])) in self.weights:
                    places.add((position, term))
                position = text.find(start, position + 1)
        return places


def read_question(text: str) -> Question:
    """Words that only hold a sentence together are left out, unless it has no others."""
    found = _WORD_OR_RUN.findall(folded(text))
    all_words, all_runs = [word for word, _ in found if word], [run for _, run in found if run]
    words = [word for word in all_words if word not in ENGLISH_FILLERS]
    runs = [part for run in all_runs for part in _FILLER.split(run) if part]
    if not (words or runs):
        words, runs = all_words, all_runs
    words = list(dict.fromkeys(words))[:MOST_TERMS]
    # A filler's character can also be half of a word, so pairs are taken from the whole run.
    kept = set("".join(runs))
    pairs = [one + other for run in all_runs for one, other in pairwise(run) if {one, other} & kept]
    pieces = dict.fromkeys(pairs, 1.0) | {one: _LONE_CHARACTER for run in runs for one in run}
    pieces = dict(list(pieces.items())[:MOST_TERMS])
    beginnings = sorted({one for word in words for one in _beginnings(word) if len(one) >= _SHORTEST_PREFIX})
    short_words = sorted({one for word in words for one in _beginnings(word)} - set(beginnings))
    weights = dict.fromkeys(map(_stem, words), 1.0) | pieces
    return Question(weights, tuple(beginnings), tuple(short_words), tuple(pieces))


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    return _plain_stem(_BASE_FORM.get(word, word))


def _plain_stem(word: str) -> str:
    from snowballstemmer import stemmer  # it loads every language's, 3 MB

    return str(stemmer("english").stemWord(word[:64]))  # a stemmer has state, so threads cannot share one


def _beginnings(word: str) -> set[str]:
    """A stem's last vowel may differ from its words': "studi" is that of "study", and "hope" of "hoping"."""
    stem = _plain_stem(word)
    beginning = stem[:-1] if len(stem) > _SHORTEST_PREFIX and stem[-1] in "eiy" else stem
    forms = _FORMS.get(_BASE_FORM.get(word, stem), ())
    return {beginning[:24], *forms} if word.startswith(beginning[:24]) else {beginning, word, *forms}
