"""Where live turns end, and whose they are."""

import itertools

import numpy as np
import pytest
import vinostream as vs
from recordings import RATE, WEATHER_TEXT, noise, samples_of, silence, spoken, weather, words_of

GREETING, GREETING_WORDS = weather()[: 3 * RATE], words_of(WEATHER_TEXT)[:7]


@pytest.fixture(scope="module")
def asr(whisper_folder):
    with vs.ASRPipeline(whisper_folder) as pipeline:
        yield pipeline


def turns(asr, *parts, **options):
    with asr.live(language="en", end_of_turn_pause=0.5, **options) as live:
        samples = np.concatenate(parts)
        live.feed(samples + noise(len(samples) / RATE, 1e-4))
        live.finish()
        text = "".join(event.stable + "\n" * event.end_of_turn for event in live)
    return [words_of(turn) for turn in text.splitlines()]


@pytest.mark.parametrize(
    ("probability", "pause", "max_pause", "count"), [(0, 1, 2, 1), (1, 1, 2, 2), (0, 2, 2, 2), (0, 1, 0.5, 2)]
)
def test_an_unfinished_turn_lasts_until_the_longest_pause(asr, probability, pause, max_pause, count):
    judged = []
    options = {"max_turn_pause": max_pause, "turn_judge": lambda text: judged.append(text) or probability}
    found = turns(asr, GREETING, silence(pause), GREETING, **options)
    assert len(found) == count and [*itertools.chain(*found)] == GREETING_WORDS * 2
    assert [words_of(text) for text in judged[:1]] == [GREETING_WORDS] * (max_pause > 0.5)


def test_a_judge_that_raises_ends_the_session_with_its_error(asr):
    with pytest.raises(Exception, match="division by zero"):
        turns(asr, GREETING, silence(1), max_turn_pause=2, turn_judge=lambda text: 1 / 0)


def test_a_telephone_number_in_groups_is_one_turn(asr, tts):
    texts = "My number is four, one, five.", "Nine, seven, three.", "Seven, one, nine, five."
    groups = [spoken(tts, text) for text in texts]
    assert len(turns(asr, *groups)) == 3 and len(turns(asr, *groups, max_turn_pause=2)) == 1


def test_the_turn_model_tells_a_whole_sentence_from_half_of_it(speech):
    model = vs._core.TurnModel()
    clips = [samples_of(path) for path in sorted(speech.glob("talk/cv_*.mp3"))[:20]]
    whole, half = ([model.probability(x[: round(len(x) * share)].tobytes()) for x in clips] for share in (1, 0.5))
    assert np.mean(np.greater(whole, half)) >= 0.8 and np.median(whole) > 0.5 > np.median(half)


def test_a_much_quieter_voice_behind_the_speaker_is_ignored(asr):
    parts = GREETING, weather()[3 * RATE : 10 * RATE] * 0.1, GREETING
    assert turns(asr, *parts, one_speaker=True) == [GREETING_WORDS] * 2
    assert sum(map(len, turns(asr, *parts))) > 20


@pytest.mark.parametrize("before", [(), (GREETING, silence(9))], ids=["from the start", "after a silence"])
def test_the_only_speaker_is_heard_however_quiet(asr, before):
    assert turns(asr, *before, GREETING * 0.02, one_speaker=True)[-1] == GREETING_WORDS
