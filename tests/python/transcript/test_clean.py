"""The clean style on made-up segments."""

import random

import pytest
import vinostream as vs
from subtitles import spoken
from vinostream._transcript.clean import Cleaner


def cleaned(text, language="en"):
    segment = spoken(text).segments[0]
    segment.language = language
    return Cleaner()(segment)


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("Um, so we, uh, start here.", "So we start here."),
        ("Well, uh, yes, um.", "Well, yes."),
        ("Is it ready, uh?", "Is it ready?"),
        ('He said, "Um, no."', 'He said, "No."'),
        ("Uh. Um.", ""),
        ("I I I think the the plan is th- that we, we go.", "I think the plan is that we go."),
        ("It's in the in the box, and I was I was there.", "It's in the box, and I was there."),
        ("What what do you mean?", "What do you mean?"),
        ("We have twenty five chairs and three tables.", "We have 25 chairs and three tables."),
        ("Twenty-five thousand and one people came.", "25,001 people came."),
        ("About a hundred and twenty came.", "About 120 came."),
        ("It grew by three point five percent.", "It grew by 3.5%."),
        ("It is one point oh five meters.", "It is 1.05 meters."),
        ("That's one hundred and twenty three dollars and five cents.", "That's $123.05."),
        ("It costs twelve dollars fifty.", "It costs $12.50."),
        ("Send 25 dollars, or five euros.", "Send $25, or €5."),
        ("They raised two point five million dollars.", "They raised $2.5 million."),
        ("It weighs forty pounds.", "It weighs 40 pounds."),
        ("Come at nine thirty a.m. or at four oh five pm.", "Come at 9:30 a.m. or at 4:05 pm."),
        ("We meet at three thirty tomorrow, not at two o'clock.", "We meet at 3:30 tomorrow, not at 2 o'clock."),
        ("In nineteen eighty five, and in two thousand and nine.", "In 1985, and in 2009."),
        ("It is due on March twenty first.", "It is due on March 21st."),
        ("Call five five five one two three four five six seven.", "Call 555-123-4567."),
        ("It's four one five, five five five, oh one double two.", "It's 415-555-0122."),
        ("My code is zero zero seven one.", "My code is 0071."),
        ("Oh, four eight one five is the code.", "Oh, 4815 is the code."),
        ("It is oh zero two five, or so.", "It is oh 025, or so."),
        ("Ask mister Quilter to day, or to morrow.", "Ask Mr. Quilter today, or tomorrow."),
    ],
)
def test_it_writes_as_an_editor_would(said, written):
    assert cleaned(said).text.strip() == written


@pytest.mark.parametrize(
    "said",
    [
        "Uh-huh, mm-hmm, uh oh, hmm.",
        "To err is human, she said in the ER.",
        "It is 5 mm wide.",
        "He had had enough, and I know that that is very very bad.",
        "No no, log in in the morning.",
        "I told you you were right, and when I saw it it was gone.",
        "It went on and on and on, more and more and more.",
        "It is spelled A A R O N.",
        "So do I. I think so.",
        "Both pre- and post-war.",
        "No one knows which one is the first.",
        "Give me a second, one or two.",
        "It's two fifty, or fifty fifty.",
        "Two or three hundred came, between twenty and thirty thousand in all.",
        "A few hundred came, and hundreds of thousands stayed.",
        "Half a million, or two and a half million, or a quarter of a million.",
        "It took twenty and a half hours.",
        "Count one two three, then four, five, six, seven.",
        "One two three four five six seven eight nine ten.",
        "Five hundred six hundred maybe.",
        "A thirty second delay is a tenth of it.",
        "He has twenty twenty vision and twenty twenty dollar bills.",
        "At that point five people left.",
        "We live from day to day, and drive to day care.",
        "Hey mister, the mister is broken.",
        "Oh oh oh, thanks a million.",
        "Which one am I?",
        "Room 101 has 1000 books from 1985.",
    ],
)
def test_what_carries_meaning_or_is_ambiguous_stays(said):
    assert cleaned(said).text.strip() == said


@pytest.mark.parametrize(
    ("language", "said", "written"),
    [
        ("de", "Äh, er kommt um acht mit zweihundertdreiundzwanzig Euro.", "Er kommt um acht mit 223 Euro."),
        ("de", "Ein paar hundert, die die Stadt kennen.", "Ein paar hundert, die die Stadt kennen."),
        ("fr", "Euh, nous nous levons à vingt et un pour cent.", "Nous nous levons à 21 pour cent."),
        ("es", "Son treinta y dos por ciento.", "Son 32 por ciento."),
        ("pt", "É um livro de vinte e três páginas.", "É um livro de 23 páginas."),
        ("da", "Det er to dage.", "Det er to dage."),
        (None, "Um, the price is twenty five dollars.", "The price is $25."),
        (None, "Er ist um acht da.", "Er ist um acht da."),
    ],
)
def test_each_language_has_its_own_fillers_and_numbers(language, said, written):
    assert cleaned(said, language).text.strip() == written


def test_words_keep_their_times_and_a_number_has_that_of_its_words():
    segment = cleaned("Um, pay twenty five dollars now.")
    times = [(word.text, round(word.start, 1), round(word.end, 1)) for word in segment.words]
    assert times == [(" Pay", 0.3, 0.6), (" $25", 0.6, 1.5), (" now.", 1.5, 1.8)]
    assert (segment.start, segment.end) == (segment.words[0].start, segment.words[-1].end)


def test_a_number_that_two_segments_share_stays_in_words():
    clean, halves = Cleaner("en"), [spoken(text).segments[0] for text in ("It was two hundred", "fifty dollars.")]
    assert [clean(segment).text for segment in halves] == [" It was two hundred", " fifty dollars."]


def test_any_words_come_out_in_order_and_none_but_the_known_is_lost():
    parts = "um uh, I I, the a and or to point oh oh, one two, five twenty hundred million dollars cents percent pm 25"
    choose = random.Random(0)
    for _ in range(1000):
        said = [choose.choice([*parts.split(), "double", "day", "first", ".", "cat", "cat"]) for _ in range(8)]
        segment = cleaned(" ".join(said) + ".")
        assert isinstance(segment, vs.Segment) and segment.text.lower().count("cat") == said.count("cat")
        assert [word.start for word in segment.words] == sorted(word.start for word in segment.words)
