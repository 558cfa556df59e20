"""`style="clean"`: the text as an editor would write it. What could mean two things stays as it was spoken."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .corrections import spell
from .lines import ends_sentence
from .numerals import in_digits
from .segment import Segment
from .tokens import Token, join, listed

# "um" and "er" are words in German, Portuguese and Dutch. "Mm", "hmm", "ah" and "eh" say something.
_ANY_FILLER = r"u+h+m*|ä+h+m*|ö+h+m*|ø+h+m*|e+u+h+m*|e+h+m+"
_FILLERS = {"en": rf"{_ANY_FILLER}|u+m+|er|e+r+m+", "nl": rf"{_ANY_FILLER}|e+h+", "ru": "э+м*|э(-э)+"}
_AFTER_UH = listed("huh oh uh hum")

# A doubled word is a stutter only if no sentence has it twice in a row, unlike "had had", "in in" or "very very".
_NEVER_DOUBLED = {
    "en": listed(
        "i we he she they the a an my our your their and but or if because i'm i'll i've i'd we're we'll we've we'd "
        "you're you'll you've he's she's they're they'll they've it's that's there's what what's let's"
    ),
    "de": listed("ich wir und aber dass weil"),
    "es": listed("yo y pero los las"),
    "fr": listed("je il on et mais"),
    "it": listed("io il ma"),
    "nl": listed("ik wij we"),
    "pt": listed("eu mas"),
}
# These do meet themselves where two clauses join, but not at the start of one.
_NOT_DOUBLED_AT_START = listed("you it this that when where how in on at to for of with is do")
_AUXILIARIES = listed("am is are was were have has had do did can could will would should don't")
_ARTICLES = listed("the a an my our your their")
_CONJUNCTIONS = listed("and but so because")
_LONGEST_REPEAT = 3

_TITLES = {"mister": "Mr.", "missus": "Mrs."}
_AFTER_TODAY = listed("i we he she they you it is was and but or at in for the that with")
_BEFORE_TO_DAY = listed("day night morning dawn dusk evening turn turns turned turning way place next back")

# For a model that names no language.
_COMMON_WORDS = {
    "en": listed("the and you that what this with would it's i'm my your yeah okay it have they she his were think"),
    "de": listed("und ich nicht ist das der ein eine wir mit für auf sie zu"),
    "es": listed("el los las y una pero por con muy está"),
    "fr": listed("les et est une vous nous pas dans pour c'est avec"),
    "it": listed("che di non sono della gli è anche"),
    "nl": listed("het een niet ik van zijn voor maar"),
    "pt": listed("não uma você os com são em é"),
}


class Cleaner:
    """Takes the segments of one transcript in order, and gives the same for each whatever follows it."""

    def __init__(self, language: str | None = None) -> None:
        """`language` is that of the text, where the segments have that of the speech."""
        self._language = language
        self._votes: Counter[str] = Counter()
        self._unfinished: dict[str | None, Token | None] = {}

    def __call__(self, segment: Segment) -> Segment:
        """Its text is empty if it held nothing but fillers."""
        tokens = list(map(Token.of, segment._current_words()))
        if not tokens:
            return segment
        language = self._language or segment.language or self._guess_language(tokens)
        before, is_finished = self._unfinished.get(segment.speaker), ends_sentence(segment.text)
        self._unfinished[segment.speaker] = None if is_finished else tokens[-1]

        tokens = _without_stutters(_without_fillers(tokens, language), language)
        tokens = in_digits(_mended(tokens) if language == "en" else tokens, language, before, is_finished)
        if not (words := [token.to_word() for token in tokens]):
            return replace(segment, text="", words=[])
        cleaned = replace(segment, start=words[0].start, end=words[-1].end, text=spell(words))
        cleaned._set_words(words)
        return cleaned

    def _guess_language(self, tokens: Sequence[Token]) -> str:
        self._votes.update(code for token in tokens for code, words in _COMMON_WORDS.items() if token.key in words)
        return max(self._votes, key=self._votes.__getitem__, default="")


def _without_fillers(tokens: Sequence[Token], language: str) -> list[Token]:
    filler = re.compile(_FILLERS.get(language, _ANY_FILLER))

    def is_filler(index: int) -> bool:
        token, following = tokens[index], tokens[index + 1 : index + 2]
        is_quoted = token.opening.strip() and token.closing.strip(",.…")
        if not filler.fullmatch(token.key) or is_quoted or (len(token.core) > 1 and token.core.isupper()):  # the ER
            return False
        return not (token.key == "uh" and not token.closing and following and following[0].key in _AFTER_UH - {"uh"})

    return _without(tokens, set(filter(is_filler, range(len(tokens)))))


def _without_stutters(tokens: Sequence[Token], language: str) -> list[Token]:
    dropped: set[int] = set()
    for index in range(len(tokens)):
        if index not in dropped:
            follows = next((tokens[at] for at in range(index - 1, -1, -1) if at not in dropped), None)
            opens_clause = not follows or bool(follows.closing) or follows.key in _CONJUNCTIONS
            ahead = tokens[index : index + 2 * _LONGEST_REPEAT + 1]
            dropped.update(range(index, index + _stutter_length(ahead, language, opens_clause)))
    return _without(tokens, dropped)


def _stutter_length(tokens: Sequence[Token], language: str, opens_clause: bool) -> int:
    """How many of the first tokens are said again at once."""
    first, keys = tokens[0], [token.key for token in tokens]
    if len(tokens) < 2 or not first.key:
        return 0
    is_fragment = first.closing in ("-", "–", "—", "--") or (language == "en" and first.key in ("th", "wh"))
    if is_fragment and first.key.isalpha() and keys[1].startswith(first.key) and keys[1] != first.key:
        return 1
    never = _NEVER_DOUBLED.get(language, frozenset())
    if (
        keys[0] == keys[1]
        and first.closing in ("", ",", "-", "–", "—", "--", "...", "…")
        and not tokens[1].opening.strip()
    ):
        letters = [token for token in tokens[:3] if len(token.core) == 1]
        is_spelled = len(letters) > 1 and (tokens[1].core == "A" or len({token.key for token in letters}) > 1)
        is_spelled &= keys[2:3] != ["a"] or keys[0] == "a"
        is_stutter = keys[0] in never or (language == "en" and opens_clause and keys[0] in _NOT_DOUBLED_AT_START)
        return int(is_stutter and not is_spelled and not tokens[1].closing.strip(",-–—…") and len(tokens) > 2)
    for length in range(2, min(_LONGEST_REPEAT, (len(tokens) - 1) // 2) + 1) if language == "en" else ():
        phrase, closings = keys[:length], [token.closing for token in tokens[: 2 * length]]
        if phrase == keys[length : 2 * length] and closings.pop(length - 1) in ("", ",") and not any(closings):
            rest_is_plain = set(phrase[1:]) <= (never | _AUXILIARIES) - _CONJUNCTIONS - {"or"}
            if (phrase[0] in never | _NOT_DOUBLED_AT_START and rest_is_plain) or phrase[-1] in _ARTICLES:
                return length
    return 0


def _without(tokens: Sequence[Token], dropped: set[int]) -> list[Token]:
    """A word that goes leaves its capital and its opening quote to the next, and its full stop to the one before."""
    kept: list[Token] = []
    opening, capital = None, False
    for index, token in enumerate(tokens):
        if index not in dropped:
            core = token.core[:1].upper() + token.core[1:] if capital and token.core.islower() else token.core
            kept.append(replace(token, opening=(opening or "") + token.opening.lstrip(" " * bool(opening)), core=core))
            opening, capital = None, False
            continue
        opens_sentence = not kept or ends_sentence(kept[-1].closing)
        capital |= (opens_sentence or bool(token.opening.strip())) and token.core[:1].isupper()
        opening = token.opening if token.opening.strip() else opening
        marks = token.closing.strip(",-–—… ").replace("...", "")
        is_last = set(range(index + 1, len(tokens))) <= dropped
        if marks and not opens_sentence and (is_last or tokens[index + 1].core[:1].isupper() or marks != "."):
            kept[-1] = replace(kept[-1], closing=kept[-1].closing.rstrip(",") + marks)
        elif kept and kept[-1].closing == token.closing == "," and kept[-1].key in _BINDS_FORWARD:
            kept[-1] = replace(kept[-1], closing="")
    return kept


# "to, uh, the shop" has its commas only for the filler, whereas "Well, uh, yes" needs one.
_BINDS_FORWARD = _NEVER_DOUBLED["en"] | _AUXILIARIES | listed("in on at to for of with from about")


def _mended(tokens: Sequence[Token]) -> list[Token]:
    """The spellings of old books, which the models learnt from audiobooks."""
    mended: list[Token] = []
    for index, token in enumerate(tokens):
        following = tokens[index + 1] if index + 1 < len(tokens) and not token.closing else None
        if token.key in _TITLES and following and following.core[:1].isupper() and not following.key.startswith("i'"):
            token = token if following.key == "i" else replace(token, core=_TITLES[token.key])
        elif token.key in ("to-day", "to-night", "to-morrow"):
            token = replace(token, core=token.core.replace("-", ""))
        elif token.key in ("day", "night", "morrow") and mended and mended[-1].key == "to" and not mended[-1].closing:
            earlier = {each.key for each in mended[-3:-1]}
            is_range = bool(earlier & {"from"}) or (len(mended) > 1 and mended[-2].key in _BEFORE_TO_DAY)
            if token.key == "morrow" or (not is_range and (not following or following.key in _AFTER_TODAY)):
                token = join([to := mended.pop(), token], to.core + token.core)
        mended.append(token)
    return mended
