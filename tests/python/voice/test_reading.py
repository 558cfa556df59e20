"""From written text to the words and the phonemes that a voice says."""

import random
import re

import numpy as np
import pytest
from readings import is_right, sentences, written


def said(tts, text, **options):
    return " ".join(phrase.text for phrase in tts.pronounce(text, **options))


def phonemes(tts, text, **options):
    return "".join(phrase.phonemes for phrase in tts.pronounce(text, **options))


@pytest.mark.parametrize("name", ["readings.txt", "readings_aside.txt"])
def test_everyday_forms_are_read_as_a_person_would(tts, name):
    readings = {sentence: said(tts, written(sentence)) for sentence in sentences(name)}
    assert len(readings) == 100
    assert [text for sentence, text in readings.items() if not is_right(sentence, text)] == []


@pytest.mark.parametrize(
    "sentence",
    [
        "{8:00|eight o'clock}; {4:05 pm|four oh five p m}; in {1985|nineteen eighty five}; World War {II|two}",
        "{1/2|half a} cup; {€20bn|twenty billion euros}; {km/h|kilometers per hour}",
        "Elm {St.|street}; {No.|number} {7|seven}",
        "No. It isn't. Mix the DC mix. I think I will, said Malcolm X. You may sit in the sun. He sat.",
        "{5|five} in a row, {3 * 2 - 1|three times two minus one}, {10^-3|ten to the power of minus three}",
        "{10⁻³|ten to the power of minus three}, {H₂O|h two o}, {x²|x squared}, {€0,50|fifty cents} per {lb|pound}",
        "{1-888-GO-HOME|one eight eight eight go home}, {9/10|nine out of ten} vets",
        "{#48213|number four eight two one three}",
        'A {27"|twenty seven inch} screen',
        "Python {3.10|three point ten}, {2010–present|twenty ten to present}, an {IV|i v} drip",
        "{12345678901234567890|" + "one two three four five six seven eight nine zero " * 2 + "}",
    ],
)
def test_forms_that_look_like_others(tts, sentence):
    assert is_right(sentence, text := said(tts, written(sentence))), text


def test_a_full_stop_ends_a_sentence_unless_it_shortens_a_word_within_one(tts):
    text = "I live on Elm St. Police and Dr. Li met J. K. Ames at 5 p.m. on Jan. 3 in the U.S. He said no. Take No. 7."
    assert [phrase.text.split()[-1] for phrase in tts.pronounce(text) if phrase.text.endswith(".")] == [
        "street.",
        "U.S.",
        "no.",
        "seven.",
    ]


def test_only_a_real_links_address_is_skipped(tts):
    text = "Take the pills [1](not more than two a day. Call us if you feel ill."
    assert said(tts, text) == "Take the pills one not more than two a day. Call us if you feel ill."
    assert said(tts, f"[Read](https://a.org/{'b' * 300}_(c)) [it](docs/a.md) [now](twice)") == "Read it now twice."


@pytest.mark.parametrize("markdown", [True, False])
def test_no_word_of_any_text_is_dropped(tts, markdown):
    forms = [form for line in sentences("readings.txt") for form in re.findall(r"\{(.*?)\|", line)]
    marks = [
        *"\n\t.,:;!?*_`#|[]()<>$-–—/'\"&@%~=\\\0😀",
        "\n\n",
        "``` ",
        "](",
        "[1](",
        "**",
        "\n- ",
        "\n# ",
        "<b>",
        "~~",
    ]
    chance = random.Random(0)
    for _ in range(400):
        words = ["".join(chance.choices(["ka", "lo", "mu", "zé", "bri"], k=4)) for _ in range(chance.randint(1, 12))]

        def clutter():
            return "".join(chance.choices(chance.choice([forms, marks, marks]), k=chance.randint(0, 3)))

        text = "".join(f"{clutter()} {chance.choice(marks[2:])}{word}{chance.choice(marks)} " for word in words)
        assert re.findall("(?:ka|lo|mu|zé|bri){4}", said(tts, text, markdown=markdown)) == words, text


def test_each_written_word_keeps_a_time_of_its_own(tts):
    speech = tts.generate(text := "Pay USD 5 million on 15 March for 1/2 cup at 4:05 pm.", speed=2)
    assert [word.text for word in speech.words] == text.split()
    assert speech.text_until(speech.words[6].end - 0.01) == "Pay USD 5 million on 15"


def test_without_markdown_the_text_is_read_as_it_stands(tts):
    assert said(tts, "**a** [b](c.org)") == "a b."
    assert said(tts, "**a** [b](c.org)", markdown=False) == "**a** [b](C dot org."
    assert "ɹˌɪsk" in phonemes(tts, "a *", markdown=False)


def test_pronunciations_are_respellings_or_phonemes(tts):
    own = {"Nguyen": "win", "US": "you ess", "new york": "/ˈnu jɔrk/", "C++": "see plus", "Ng": "/ɪŋ/"}
    text = "NGUYEN's C++ gave us the US, Nguyens"
    assert said(tts, text, pronunciations=own) == "win's see plus gave us the you ess, Nguyens."
    assert phonemes(tts, "The Ng's New York", pronunciations=own) == "ðɪ ɪŋz nˈu jɔɹk."
    speech = tts.generate("Ask Ng now.", pronunciations=own)
    assert [word.text for word in speech.words] == ["Ask", "Ng", "now."]


@pytest.mark.parametrize(
    ("own", "cause"),
    [({" ": "a"}, "no word"), ({"a": "//"}, "nothing"), ({"a": "/b"}, "both ends"), ({"a": 1}, "cannot be")],
)
def test_a_bad_pronunciation_is_named(tts, own, cause):
    with pytest.raises(ValueError, match=cause):
        tts.generate("a", pronunciations=own)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_paragraphs_and_headings_are_set_apart_by_silence(tts, newline):
    items = tts.stream("# One\nTwo.\nThree.\n\nFour.\n\n## Five\n\n".replace("\n", newline), speed=2)
    assert [round(2 * item.duration, 2) for item in items if item.duration and not np.any(item.samples)] == [
        0.7,
        0.5,
        1.1,
    ]
