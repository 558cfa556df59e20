import asyncio
import itertools
import time

import numpy as np
import pytest
import vinostream as vs
from recordings import RATE, WEATHER_TEXT, click, cough, music, noise, samples_of, silence, tone, weather, words_of

SPEECH = weather()
WORDS = words_of(WEATHER_TEXT)
GREETING = SPEECH[: 3 * RATE]


@pytest.fixture(scope="module")
def asr(whisper_folder):
    with vs.WhisperPipeline(whisper_folder) as pipeline:
        yield pipeline


def transcribe(live, chunks):
    for chunk in chunks:
        live.feed(chunk)
    live.finish()
    return list(live)


def turns_of(events):
    return [words_of(turn) for turn in "".join(e.stable + "\n" * e.end_of_turn for e in events).splitlines()]


def test_words_are_committed_while_the_speech_goes_on(asr):
    live = asr.live(end_of_turn_pause=2)
    events = []
    for at in range(0, 7 * RATE, RATE):  # each second has new words, so each gives an event
        live.feed(SPEECH[at : at + RATE])
        events.append(next(event for event in live if event.stable or event.tentative))
        assert events[-1].end <= at / RATE + 1
    early = words_of("".join(event.stable for event in events))
    assert len(early) >= 10 and any(event.tentative for event in events)

    events += transcribe(live, [SPEECH[7 * RATE :]])
    assert turns_of(events) == [WORDS]
    assert (events[-1].tentative, events[-1].language) == ("", "en")
    committed = [event for event in events if event.stable]
    assert all(before.start <= before.end <= after.start for before, after in itertools.pairwise(committed))


def test_a_turn_in_another_language_is_written_in_it_from_its_first_word(asr, speech):
    german = samples_of(speech / "multilingual/fleurs-de-000.ogg")
    audio, live = np.concatenate([SPEECH[: 6 * RATE], silence(1.5), german]), asr.live()
    for at in range(0, len(audio), RATE // 10):
        live.feed(audio[at : at + RATE // 10])
        time.sleep(0.03)  # so that there are guesses at the start of a turn
    languages = [event.language for event in transcribe(live, []) if event.stable]
    assert [language for language, _ in itertools.groupby(languages)] == ["en", "de"]


def test_only_open_sessions_that_are_fed_in_real_time_have_a_lag(asr):
    with asr.live(end_of_turn_pause=5) as live:
        live.feed(SPEECH[: 9 * RATE])
        next(event for event in live if event.stable or event.tentative)
        assert asr.get_metrics().live_lag == 0
    with asr.live(end_of_turn_pause=5) as live:
        for at in range(0, 3 * RATE, RATE):
            live.feed(SPEECH[at : at + RATE])
            next(event for event in live if event.stable or event.tentative)
        assert asr.get_metrics().live_lag > 0
    assert asr.get_metrics().live_lag == 0


def test_a_pause_ends_the_turn_without_more_audio(asr):
    with asr.live(end_of_turn_pause=1) as live:
        live.feed(np.concatenate([silence(60), GREETING, silence(0.8)]))
        events = []
        while not (events and events[-1].end_of_turn):
            events.append(next(live))
    assert turns_of(events) == [WORDS[:7]]
    assert (next(e.start for e in events if e.stable), events[-1].end) == pytest.approx((60.2, 62.6), abs=0.2)


def test_audio_that_comes_faster_than_it_is_transcribed_is_not_dropped(asr):
    audio = np.concatenate([SPEECH, SPEECH[3 * RATE :], GREETING, SPEECH[15 * RATE // 2 :], silence(200), GREETING])
    turns = turns_of(transcribe(asr.live(end_of_turn_pause=2), [audio]))
    assert turns == [WORDS + WORDS[7:] + WORDS[:7] + WORDS[22:], WORDS[:7]]


def test_any_chunk_size_and_sample_rate(asr):
    data = (np.repeat(GREETING, 3) * 32767).astype("<i2").tobytes()
    cuts = [0, 0, 1, 2, *sorted(np.random.default_rng(0).integers(2, len(data), 200)), len(data)]
    events = transcribe(asr.live(48000), (data[begin:end] for begin, end in itertools.pairwise(cuts)))
    assert turns_of(events) == [WORDS[:7]]


def test_sounds_without_speech_give_no_text(asr):
    events = transcribe(asr.live(), [silence(5), noise(10), silence(2), music(4)])
    assert not any(event.stable or event.end_of_turn for event in events)


def test_a_turn_starts_before_it_has_text(asr):
    with asr.live() as live:
        live.feed(np.concatenate([silence(1), GREETING[: RATE // 2]]))
        first = next(live)
        assert (first.speech_started, first.stable, first.tentative) == (True, "", "")
        assert first.start == pytest.approx(1.2, abs=0.15)
        events = [first, *transcribe(live, [GREETING[RATE // 2 :], silence(1), GREETING])]
    marks = "".join("(" * event.speech_started + ")" * event.speech_stopped for event in events)
    assert marks == "()()" and all(event.speech_stopped == event.end_of_turn for event in events)


@pytest.mark.parametrize("hum", [0, 0.01])
def test_coughs_and_clicks_start_no_turn(asr, hum):
    sounds = np.concatenate([part for seed in range(3) for part in (silence(1), cough(seed), silence(1), click())])
    sounds = np.concatenate([sounds, silence(1)])
    assert transcribe(asr.live(), [sounds + tone(len(sounds) / RATE, 120) * hum]) == []


def test_a_short_pause_gives_the_text_that_the_turn_would_end_with(asr):
    def until(live, wanted):
        events.append(next(live))
        while not wanted(events[-1]):
            events.append(next(live))
        return "".join(event.stable for event in events) + events[-1].tentative

    events = []
    with asr.live(end_of_turn_pause=1.5, short_pause=0.2) as live:
        live.feed(GREETING)
        assert words_of(until(live, lambda event: event.paused)) == WORDS[:7]
        live.feed(SPEECH[3 * RATE : 4 * RATE])
        goes_on = next(live)
        events.append(goes_on)
        assert not goes_on.paused and not goes_on.speech_started
        live.feed(np.concatenate([SPEECH[4 * RATE :], silence(0.3)]))
        foreseen = until(live, lambda event: event.paused)
        steps = asr.get_metrics().steps
        live.feed(silence(1.5))
        assert until(live, lambda event: event.end_of_turn) == foreseen
    assert words_of(foreseen) == WORDS and asr.get_metrics().steps == steps


def test_async_for(asr):
    async def main():
        live = asr.live()

        async def feed():
            for chunk in np.array_split(GREETING, 5):
                await asyncio.sleep(0.01)
                live.feed(chunk)
            live.finish()

        feeding = asyncio.create_task(feed())
        events = [event async for event in live]
        await feeding
        return events

    assert turns_of(asyncio.run(main())) == [WORDS[:7]]


def test_misuse_is_named(asr):
    for options in ({"sample_rate": 0}, {"end_of_turn_pause": 0}, {"update_interval": float("nan")}, {"task": "sing"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            asr.live(**options)
    with pytest.raises(TypeError, match="end_of_turn_pause"):
        asr.live(end_of_turn=1)
    live = asr.live()
    with pytest.raises(ValueError, match="NaN"):
        live.feed(np.array([np.nan]))
    assert transcribe(live, []) == []
    with pytest.raises(vs.Error, match="finish"):
        live.feed(GREETING)


def test_dropping_it_or_closing_its_pipeline_ends_it(whisper_folder):
    with vs.WhisperPipeline(whisper_folder) as asr:
        asr.live().feed(SPEECH)
        while asr.get_metrics().requests:
            time.sleep(0.01)
        live = asr.live()
    assert list(live) == []
    with pytest.raises(vs.Error, match="closed"):
        live.feed(GREETING)
