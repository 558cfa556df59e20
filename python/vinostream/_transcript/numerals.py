"""Spoken numbers in digits.

A run of number words is rewritten only if the whole of it reads in one way. "Two fifty" may be a price, a time or 250,
and so it stays.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .tokens import Token, join, listed

_LANGUAGES = listed("de en es fr it nl pt")
_SMALLEST = 10  # below it, an editor writes words
_SHORTEST_CODE, _SHORTEST_TELEPHONE = 3, 7  # digits
_LONGEST_PAUSE = 1.0  # seconds, within one number

_DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGITS = {name: str(digit) for digit, name in enumerate(_DIGIT_NAMES)}
_DIGITS |= {"oh": "0", "o": "0", "nought": "0"}
_REPEATS = {"double": 2, "triple": 3}
_LARGE = listed("million billion trillion")
_SCALES = _LARGE | listed("hundred thousand")
_VAGUE = listed("hundreds thousands millions billions dozen half halves quarter quarters thirds")
_LINKS = listed("and or to und oder bis et ou à y o a e en of tot")
_SYMBOLS = {"dollar": "$", "dollars": "$", "euro": "€", "euros": "€"}  # pounds may be a weight
_MONTHS = listed("january february march april may june july august september october november december")
_DAYS = listed("today tomorrow tonight yesterday monday tuesday wednesday thursday friday saturday sunday")
_PARTS_OF_DAY = listed("morning afternoon evening night")
_HALVES_OF_DAY, _BEFORE_TIME = listed("a.m p.m am pm"), listed("at by until for around")
_BEFORE_YEAR = _MONTHS | listed("in since year until by from of before after around")
# "venti" are also the winds, and "pour cent" is no hundred.
_ALSO_WORDS = listed("cent cento ciento mille mil venti")


@dataclass
class _Text:
    """What text2num takes for a token."""

    spelled: str

    def text(self) -> str:
        return self.spelled

    def nt_separated(self, previous: object) -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


def _find(keys: Sequence[str], language: str) -> list[Any]:
    from text_to_num import find_numbers

    return list(find_numbers(list(map(_Text, keys)), language, 0))


@functools.lru_cache(maxsize=4096)
def _is_number_word(key: str, language: str) -> bool:
    is_english = language == "en" and (key in _SCALES or key in _VAGUE)
    return is_english or key[:1].isdecimal() or bool(_find([key], language))


def _one_number(keys: Sequence[str], language: str = "en") -> Any:
    found = _find(keys, language)
    return found[0] if len(found) == 1 and (found[0].start, found[0].end) == (0, len(keys)) else None


def in_digits(tokens: Sequence[Token], language: str, before: Token | None, is_finished: bool) -> list[Token]:
    """`before` is the word that the sentence has reached. One that is not finished may go on with the same number."""
    if language not in _LANGUAGES:
        return list(tokens)
    tokens = _with_codes(tokens) if language == "en" else list(tokens)
    runs = list(_runs(tokens, language))
    written: list[Token] = []
    reached = 0
    for index, (begin, end) in enumerate(runs):
        is_cut = begin == 0 and before and not before.closing and _is_number_word(before.key, language)
        is_cut = is_cut or (end == len(tokens) and not is_finished and not tokens[-1].closing)
        if begin < reached or is_cut:
            continue
        # In "two or three hundred dollars", the scale and the unit are those of both.
        linked = [
            (first, last)
            for first, last in runs[max(index - 1, 0) : index + 2]
            if (last + 1 == begin and tokens[last].key in _LINKS) or (first - 1 == end and tokens[end].key in _LINKS)
        ]
        place = _Place(tokens, begin, end, language, [[t.key for t in tokens[first:last]] for first, last in linked])
        if reading := place.read():
            text, last = reading
            written += [*tokens[reached:begin], join(tokens[begin:last], text)]
            reached = last
    return [*written, *tokens[reached:]]


def _runs(tokens: Sequence[Token], language: str) -> Iterator[tuple[int, int]]:
    """Number words that follow each other with no punctuation between, and the small words that bind them."""
    keys = [token.key for token in tokens]
    inside = [_is_number_word(key, language) for key in keys]
    for index in range(len(keys) - 1):
        follows_number = index > 0 and inside[index - 1] and not tokens[index - 1].closing
        if inside[index] or tokens[index].closing or not (inside[index + 1] or keys[index + 1] in ("oh", "a")):
            continue
        if language != "en":
            inside[index] = follows_number and bool(_one_number(keys[index - 1 : index + 2], language))
        elif keys[index] == "and":  # not that of "twenty and five"
            inside[index] = follows_number and (keys[index - 1] in _SCALES or keys[index + 1] == "a")
        elif keys[index] == "a":
            inside[index] = keys[index + 1] in _SCALES or (follows_number and keys[index + 1] in _VAGUE)
        else:
            inside[index] = keys[index] in ("point", "oh") and (follows_number or keys[index + 1] in _DIGITS)
    begin = 0
    for end in range(1, len(tokens) + 1):
        if not inside[end - 1]:
            begin = end
        elif end == len(tokens) or not inside[end] or tokens[end - 1].closing:
            yield begin, end - (keys[end - 1] == "and")
            begin = end


def _with_codes(tokens: Sequence[Token]) -> list[Token]:
    """Telephone numbers and others that are said a digit at a time."""
    written: list[Token] = []
    for is_code, group in itertools.groupby(range(len(tokens)), lambda at: bool(_digits_at(tokens, at))):
        places = list(group)
        ends = [at + 1 for at in places if tokens[at].closing not in ("", ",") or at == places[-1]]
        for begin, end in itertools.pairwise([places[0], *ends]):
            if is_code and _is_exclamation(tokens[begin], tokens[begin + 1 : end]):
                written.append(tokens[begin])
                begin += 1
            code = is_code and _code(tokens, begin, end)
            written += [join(tokens[begin:end], code)] if code else tokens[begin:end]
    return written


def _is_exclamation(first: Token, rest: Sequence[Token]) -> bool:
    """An "oh" before digits may be none of them."""
    return first.key == "oh" and bool(first.closing or first.core == "Oh" or any(each.key == "zero" for each in rest))


def _digits_at(tokens: Sequence[Token], at: int) -> str:
    key = tokens[at].key
    if key in _REPEATS and at + 1 < len(tokens) and not tokens[at].closing:
        return _DIGITS.get(tokens[at + 1].key, "") * (_REPEATS[key] - 1)
    parts = key.split("-")
    return "".join(_DIGITS[part] for part in parts) if set(parts) <= _DIGITS.keys() else ""


def _code(tokens: Sequence[Token], begin: int, end: int) -> str | None:
    groups = "".join(_digits_at(tokens, at) + " " * bool(tokens[at].closing) for at in range(begin, end)).split()
    digits, keys = "".join(groups), {token.key for token in tokens[begin:end]}
    if len(digits) < _SHORTEST_CODE or keys <= {"oh", "o"}:
        return None
    neighbours = [token for token in tokens[max(begin - 1, 0) : begin] if not token.closing]
    neighbours += [] if tokens[end - 1].closing else tokens[end : end + 1]
    is_counting = digits in "0123456789" or digits in "9876543210"
    if is_counting:
        neighbours += [*tokens[max(begin - 1, 0) : begin], *tokens[end : end + 1]]
    around = {token.key for token in neighbours}
    if around & {"point", "or", *_SYMBOLS} or any(_is_number_word(key, "en") for key in around):
        return None
    if re.fullmatch(r"[1-9]0[1-9]", digits) and around & (_HALVES_OF_DAY | _BEFORE_TIME):  # "at four oh five"
        return None
    is_list = len(groups) > 1 and (len(digits) < _SHORTEST_TELEPHONE or (is_counting and len(groups) == len(digits)))
    if is_list or (is_counting and len(digits) == _SHORTEST_CODE):
        return None
    if len(groups) > 1 and min(map(len, groups[1:])) > 1:
        return "-".join(groups)
    telephone = re.fullmatch(r"(?:(1)?([2-9]\d\d))?([1-9]\d\d)(\d{4})", digits)
    return "-".join(filter(None, telephone.groups())) if telephone else digits


Reading = tuple[str, int] | None
"""The text, and where the words that it stands for end."""


class _Place:
    """A run of number words in its sentence. `linked` are the runs that "or", "to" or "and" join it to."""

    def __init__(
        self, tokens: Sequence[Token], begin: int, end: int, language: str, linked: Sequence[Sequence[str]]
    ) -> None:
        self._tokens, self._end, self._language, self._linked = tokens, end, language, linked
        self._run = tokens[begin:end]
        self._keys = [token.key for token in self._run]
        self._before = [token.key for token in tokens[max(begin - 2, 0) : begin]] or [""]
        self._after = self._words_from(end)

    def read(self) -> Reading:
        pauses = (second.word.start - first.word.end for first, second in itertools.pairwise(self._run))
        if max(pauses, default=0) > _LONGEST_PAUSE:
            return None
        if self._language != "en":
            return self._foreign()
        return self._time() or self._year() or self._ordinal() or self._amount()

    def _words_from(self, begin: int) -> list[str]:
        """The next few, as far as any punctuation, and then empty ones."""
        places = itertools.takewhile(lambda at: not self._tokens[at - 1].closing, range(begin, len(self._tokens)))
        return [*(self._tokens[at].key for at in itertools.islice(places, 5)), *[""] * 5][:5]

    def _foreign(self) -> Reading:
        number = _one_number(self._keys, self._language)
        if not number or number.is_ordinal or (len(self._keys) == 1 and self._keys[0] in _ALSO_WORDS):
            return None
        if number.value < _SMALLEST and len(self._keys) == 1:
            return None
        is_bare_scale = len(self._keys) == 1 and re.fullmatch("10{2,}", number.text)  # "ein paar hundert"
        if is_bare_scale or (self._linked and number.value >= 100) or any(len(other) > 1 for other in self._linked):
            return None
        return number.text, self._end

    def _pair(self) -> tuple[int, int] | None:
        """As in "nine thirty" and "nineteen oh five"."""
        first, *rest = "-".join(self._keys).split("-")
        head = _whole([first])
        if len(rest) == 2 and rest[0] in ("oh", "o") and rest[1] in _DIGITS:
            return None if head is None else (head, int(_DIGITS[rest[1]]))
        tail = _whole(rest)
        return (head, tail) if head is not None and tail is not None and 10 <= tail < 100 else None

    def _time(self) -> Reading:
        after = self._after
        has_suffix = after[0] in _HALVES_OF_DAY or after[:2] in (["a", "m"], ["p", "m"])
        if pair := self._pair():
            has_day = bool((_DAYS | _PARTS_OF_DAY) & {*after[:3]}) and self._before[-1] in _BEFORE_TIME
            is_time = (has_suffix or has_day) and 1 <= pair[0] <= 12 and pair[1] < 60
            return (f"{pair[0]}:{pair[1]:02}", self._end) if is_time else None
        hour = _whole(self._keys)
        is_verb = after[0] == "am" and after[1] == "i"  # "which one am I"
        if hour and hour <= 12 and (has_suffix or after[0] == "o'clock") and not is_verb:
            return str(hour), self._end
        return None

    def _year(self) -> Reading:
        if not (pair := self._pair()) or self._after[0] in _SYMBOLS or self._after[0] in ("percent", "pounds"):
            return None
        century, year = pair
        is_year = 11 <= century <= 20 and self._before[-1] in _BEFORE_YEAR
        return (f"{century}{year:02}", self._end) if is_year or (century in (19, 20) and year != century) else None

    def _ordinal(self) -> Reading:
        number = _one_number(self._keys)
        if not number or not number.is_ordinal or number.text.endswith("s") or number.value < _SMALLEST:
            return None
        is_date = bool(_MONTHS & {*self._before, *self._after[:2]})
        # "a thirty second delay", "a tenth", "one hundredth"
        is_rank = self._before[-1] == "the" and not self._keys[-1].endswith("second") and number.value < 100
        return (number.text, self._end) if (is_date and number.value <= 31) or is_rank else None

    def _amount(self) -> Reading:
        keys, after, end = self._keys, self._after, self._end
        is_part = keys[0] == "a" and self._before[-1] in ("of", "like", "not")  # "a third of a million"
        if is_part or any(_SCALES & {*run} for run in ([*self._linked, keys] if self._linked else ())):
            return None
        scale = f" {keys[-1]}" if keys[-1] in _LARGE and not _LARGE & {*keys[:-1]} and keys[:-1] != ["a"] else ""
        if (text := _figure(keys[:-1] if scale else keys)) is None:
            return None
        percent = 1 if after[0] == "percent" else 2 if after[:2] == ["per", "cent"] else 0
        is_range = any(self._linked)
        if percent and not is_range:
            return f"{text}{scale}%", end + percent
        if (symbol := _SYMBOLS.get(after[0])) and not is_range:
            cents, last = self._cents() if not scale and "." not in text else ("", end + 1)
            return (f"{symbol}{text}{cents}{scale}", last) if cents is not None else None
        is_small = len(text) == 1 and not scale and after[0] not in ("cents", "pence")
        if is_small or keys[0] == "a" and len(keys) == 2 or keys[0][0].isdecimal():  # noqa: RUF021
            return None
        is_year = re.fullmatch(r"2,0\d\d", text) and self._before[-1] in _BEFORE_YEAR
        return text.replace(",", "") if is_year else text + scale, end

    def _cents(self) -> tuple[str | None, int]:
        """After the currency's name. `None` if a number follows that may not be cents."""
        first = self._end + 1
        words = self._words_from(first)
        skipped = int(words[0] == "and")
        said = list(itertools.takewhile(lambda key: key and _is_number_word(key, "en"), words[skipped:]))
        cents, following = _whole(said), [*words, ""][skipped + len(said)]
        if cents is not None and cents < 100 and following in ("cent", "cents"):
            return f".{cents:02}", first + skipped + len(said) + 1
        if not said or skipped:
            return "", first
        return (f".{cents}", first + len(said)) if cents and 10 <= cents < 100 and not following else (None, first)


def _whole(keys: Sequence[str]) -> int | None:
    if len(keys) == 1 and re.fullmatch("[1-9][0-9]{0,8}|0", keys[0]):
        return int(keys[0])
    if not keys or keys[0] in _SCALES or _VAGUE & {*keys} or "point" in keys:  # "a few hundred"
        return None
    number = _one_number(["one", *keys[1:]] if keys[0] == "a" else keys)
    return int(number.value) if number and not number.is_ordinal and re.fullmatch(r"0|[1-9]\d*", number.text) else None


def _figure(keys: Sequence[str]) -> str | None:
    if len(keys) == 1 and re.fullmatch(r"\d+(,\d{3})*(\.\d+)?", keys[0]):  # the model wrote it so
        return keys[0]
    whole, point, decimals = " ".join(keys).partition(" point ")
    if (value := _whole(whole.split())) is None or not set(decimals.split()) <= _DIGITS.keys():
        return None
    return f"{value:,}" + "." * bool(point) + "".join(_DIGITS[word] for word in decimals.split())
