"""Every stretch of speech ends with text or with a warning, and no word stands where there is no speech."""

import csv
import itertools
import json
import random
import re
import time
from collections import Counter

import jiwer
import numpy as np
import pytest
import vinostream as vs
from recordings import samples_of, silence, words_of

pytestmark = pytest.mark.filterwarnings("ignore:.*has no text")

HOTWORDS = "Kubernetes, Grafana, Terraform, Postgres"
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Clips that the model gets right by themselves: the file, its language, and a word that only it holds.
CLIPS = [
    ("short/1089-134691-0000.flac", "en", "wait"),
    ("short/1089-134686-0000.flac", "en", "dinner"),
    ("short/1988-24833-0000.flac", "en", "kittens"),
    ("multilingual/fleurs-de-000.ogg", "de", "insel"),
]


@pytest.fixture(scope="module")
def asr(download):
    return vs.WhisperPipeline(download("openai/whisper-base"))


@pytest.fixture(scope="module")
def default():
    with vs.ASRPipeline() as pipeline:
        yield pipeline


def joined(clips, pause):
    return np.concatenate([part for clip in clips for part in (clip, silence(pause))])


def dictated(speech, number, take, pause):
    """With no silence before or after it."""
    digits = [samples_of(speech / f"sounds/digits/{digit}_s2_{take}.wav") for digit in number]
    return joined(digits, pause)[: -len(silence(pause))]


def spelled(text):
    """Its words, with each digit as its name."""
    return words_of(re.sub(r"\d", lambda digit: f" {DIGITS[int(digit[0])]} ", text))


def digits_in(text):
    return "".join(str(DIGITS.index(word)) if word in DIGITS else f"<{word}>" for word in spelled(text))


def references(speech, folder):
    with open(speech / folder / "manifest.tsv", encoding="utf-8") as file:
        return {row["file"]: row["reference"] for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)}


def test_each_turn_is_written_in_its_own_language(asr, speech):
    english = ["1089-134686-0000.flac", "1089-134691-0001.flac", "1988-24833-0000.flac"]
    spanish = [f"fleurs-es-00{number}.ogg" for number in (2, 4, 5)]
    turns = [turn for en, es in zip(english, spanish, strict=True) for turn in (("short", en), ("multilingual", es))]
    transcript = asr.generate(joined([samples_of(speech / folder / name) for folder, name in turns], 1))

    for folder, name in turns:
        language = "en" if folder == "short" else "es"
        written = set(words_of(" ".join(each.text for each in transcript.segments if each.language == language)))
        said = set(words_of(references(speech, folder)[name]))
        assert len(said & written) >= 0.6 * len(said), name


@pytest.mark.parametrize("times", [2, 3, 6])
def test_a_phrase_is_written_as_often_as_it_is_said(asr, speech, times):
    clip = samples_of(speech / "short/1089-134691-0000.flac")
    assert words_of(asr.generate(joined([clip] * times, 0.3)).text).count("wait") == times


def test_a_single_word_is_never_empty(asr, speech):
    digits = sorted((speech / "sounds/digits").glob("[0-9]_s[24]_*"))
    assert len(digits) >= 20
    transcripts = asr.generate(digits, language="en")
    assert [path.name for path, each in zip(digits, transcripts, strict=True) if not each.text] == []


def test_few_noises_get_text_and_fewer_a_warning(asr, speech):
    transcripts = asr.generate(sorted((speech / "noise").glob("*.ogg")))
    assert sum(bool(each.text) for each in transcripts) <= 0.05 * len(transcripts)
    assert sum(bool(each.warnings) for each in transcripts) <= 0.02 * len(transcripts)


@pytest.mark.parametrize("take", [1, 2])
def test_every_digit_of_a_long_count_is_written_once(asr, speech, take):
    count = "12345678901234567890"
    assert digits_in(asr.generate(dictated(speech, count, take, 0.25), language="en").text) == count


def test_a_second_reading_of_meetings_leaves_fewer_words_out(asr, speech):
    meetings = sorted((speech / "talk").glob("ami_*.flac"))

    def left_out(**options):
        texts = [each.text for each in asr.generate(meetings, language="en", **options)]
        said = [Counter(words_of(path.with_suffix(".txt").read_text())) for path in meetings]
        return sum((words - Counter(words_of(text))).total() for words, text in zip(said, texts, strict=True))

    assert left_out() < 0.9 * left_out(missed_speech_threshold=None)


def test_music_beside_speech_gives_no_text(asr, speech):
    music = samples_of(speech / "sounds/music_brahms.ogg")[: 16 * 16000]
    turn = samples_of(speech / "short/1089-134691-0000.flac")
    text = asr.generate(joined([turn, turn, music], 1.5), language="en").text
    assert words_of(text) == ["he", "could", "wait", "no", "longer"] * 2


def test_short_sentences_between_long_ones_of_another_language_keep_their_own(asr, speech):
    english = [samples_of(speech / "short" / name) for name in ("1089-134691-0000.flac", "1089-134686-0001.flac")]
    german = [samples_of(speech / f"multilingual/fleurs-de-00{number}.ogg") for number in (1, 3)]
    segments = asr.generate(joined([german[0], english[0], german[1], english[1]], 1)).segments
    assert [language for language, _ in itertools.groupby(each.language for each in segments)] == ["de", "en"] * 2


def test_a_warning_names_its_file(asr, speech):
    meeting = speech / "meeting/ami_ES2002a_120.flac"
    warnings = asr.generate(meeting, end=200, missed_speech_threshold=0.1).warnings
    assert warnings and all(warning.startswith(f"{meeting}: the speech from ") for warning in warnings)


def test_speech_that_repeats_the_prompt_is_kept(asr, speech):
    clips = [samples_of(speech / "short" / name) for name in ("1089-134691-0000.flac", "1089-134686-0000.flac")]
    words = words_of(asr.generate(joined(clips, 0.7), initial_prompt="He could wait no longer.").text)
    assert words.count("wait") == words.count("dinner") == 1


@pytest.mark.parametrize("options", [{}, {"hotwords": HOTWORDS}], ids=["plain", "hotwords"])
def test_music_gives_no_text(asr, speech, options):
    assert asr.generate(speech / "sounds/music_vibe_ace.ogg", **options).text == ""


def test_speech_after_a_jingle_is_kept_and_the_jingle_gives_no_text(asr, speech):
    jingle = samples_of(speech / "sounds/music_vibe_ace.ogg")[: 12 * 16000]
    text = asr.generate(np.concatenate([jingle, samples_of(speech / "short/1089-134691-0000.flac")])).text
    assert words_of(text) == ["he", "could", "wait", "no", "longer"]


@pytest.mark.parametrize("seed", range(8))
def test_random_clips_pauses_levels_languages_and_repeats_lose_and_double_nothing(asr, speech, seed):
    chance = random.Random(seed)
    chosen = [clip for clip in chance.choices(CLIPS, k=4) for _ in range(chance.choice([1, 1, 2]))]
    parts = []
    for name, _, _ in chosen:
        parts += [samples_of(speech / name) * 10 ** (chance.uniform(-20, 0) / 20), silence(chance.uniform(0.3, 3))]
    segments = asr.generate(np.concatenate(parts)).segments

    for clip in CLIPS:
        _, language, word = clip
        written = words_of(" ".join(each.text for each in segments if each.language == language))
        assert written.count(word) == chosen.count(clip), (word, [each.text for each in segments])


@pytest.mark.large
@pytest.mark.parametrize("seed", range(8))
def test_random_noises_words_numbers_and_sentences_give_each_word_as_often_as_it_was_said(default, speech, seed):
    chance, noises = random.Random(seed), sorted((speech / "noise").glob("*.ogg"))
    parts, said = [], []
    for kind in chance.sample(["noise", "noise", "sentence", "number", "number", "word"], 6):
        if kind == "noise":
            part = samples_of(chance.choice(noises))
        elif kind == "sentence":
            part = samples_of(speech / "short/1089-134691-0000.flac")
            said += ["he", "could", "wait", "no", "longer"]
        else:
            # Of a word by itself, only those that a model knows at 8 kHz without a context.
            number = chance.choice("017") if kind == "word" else "".join(chance.choices("0123456789", k=5))
            part = dictated(speech, number, chance.randrange(4), chance.uniform(0.15, 0.4))
            said += spelled(number)
        parts += [part * 10 ** (chance.uniform(-12, 0) / 20), silence(chance.uniform(0.5, 3))]
    assert spelled(default.generate(np.concatenate(parts), language="en").text) == said


@pytest.mark.large
@pytest.mark.parametrize("number", ["4000017", "3815"])
def test_a_number_that_ends_with_the_audio_gets_no_further_digit(default, speech, number):
    transcripts = default.generate([dictated(speech, number, take, 0.15) for take in range(5)])
    assert [digits_in(each.text) for each in transcripts] == [number] * 5


@pytest.mark.large
@pytest.mark.parametrize("channels", ["mix", 0])
def test_a_digit_that_is_said_twice_is_written_twice(default, speech, channels):
    text = default.generate(speech / "talk/hvb_0851d5916008439f.flac", channels=channels).text
    assert "5887572298" in digits_in(text)


@pytest.mark.large
def test_single_words_stay_in_the_script_of_the_language_that_is_named(default, speech):
    transcripts = default.generate(sorted((speech / "sounds/digits").glob("*.wav")), language="en")
    assert all(each.text.isascii() and (each.text or each.warnings) for each in transcripts)


@pytest.mark.large
def test_a_second_of_speech_gets_words_and_no_wrong_language(default, speech):
    paths = sorted((speech / "multilingual").glob("fleurs-*.ogg"))
    cuts = [np.pad(samples_of(path)[3 * 16000 :][:16640], 4800) for path in paths]
    transcripts = default.generate(cuts)
    assert all(each.language in (None, path.name[7:9]) for path, each in zip(paths, transcripts, strict=True))
    assert sum(bool(each.text) for each in transcripts) >= 0.9 * len(cuts)


@pytest.mark.large
def test_the_quiet_side_of_a_call_draws_no_warning(default, speech):
    calls = sorted((speech / "talk").glob("hvb_*.flac"))[:6]
    for call, transcript in zip(calls, default.generate(calls, channels="split"), strict=True):
        turns = json.loads(call.with_suffix(".json").read_text())
        for warning in transcript.warnings:
            speaker, start, end = re.search(r"speaker (\d).* from (\S+) s to (\S+) s", warning).groups()
            own = [turn for turn in turns if turn["speaker"] == {"1": "caller", "2": "agent"}[speaker]]
            assert any(turn["start"] < float(end) and float(start) < turn["end"] for turn in own), warning


@pytest.mark.large
def test_live_parakeet_commits_what_it_hears_in_the_file(default, speech):
    audio = samples_of(speech / "long/1272-128104.flac")[46 * 16000 : 92 * 16000]
    live = default.live(language="en")
    for at in range(0, len(audio), 320):
        live.feed(audio[at : at + 320])
        time.sleep(0.02)  # audio that comes all at once is decoded in one go
    live.finish()
    counts = jiwer.process_words(
        *(" ".join(words_of(text)) for text in (default.generate(audio).text, "".join(each.stable for each in live)))
    )
    assert counts.insertions <= 3 and counts.deletions <= 3


@pytest.mark.large
def test_parakeet_adds_hardly_a_word_to_clips_that_end_at_a_pause_within_a_sentence(default, speech):
    audio = samples_of(speech / "long/1462-170138.flac")[: 100 * 16000]
    words = [word for segment in default.generate(audio, word_timestamps=True).segments for word in segment.words]
    pauses = [(last, following) for last, following in itertools.pairwise(words) if following.start - last.end > 0.35]
    added, added_unguarded = 0, 0
    for (_, first), (last, following) in itertools.pairwise(pauses):
        clip = audio[round((first.start - 0.3) * 16000) : round(min(following.start, last.end + 0.8) * 16000)]
        pieces, spoken = [], words_of(last.text)[-1]
        default.generate(clip, language="en", streamer=pieces.append)
        kept = words_of("".join(pieces))
        unguarded = words_of(default.generate(clip, language="en", vad_threshold=None).text)
        assert spoken in kept or spoken not in unguarded
        added += spoken in kept[-3:-1]
        added_unguarded += spoken in unguarded[-3:-1]
    assert 3 * added < added_unguarded


@pytest.mark.large
def test_a_far_quieter_speakers_last_words_stay(default, speech):
    loud, quiet = (samples_of(speech / "short" / name) for name in ("1089-134691-0000.flac", "777-126732-0004.flac"))
    audio = joined([loud, quiet / 100], 0.3)
    assert default.generate(audio, missed_speech_threshold=None).segments[-1].end > len(audio) / 16000 - 1.5


@pytest.mark.large
def test_parakeet_finds_words_in_clips_that_begin_and_end_in_mid_sentence(default, speech):
    chance, passed_over, recovered = random.Random(0), 0, 0
    for name, reference in list(references(speech, "short").items())[:20]:
        audio = samples_of(speech / "short" / name)
        start = chance.randrange(len(audio) // 2)
        clip = audio[start : start + 32000]
        if default.generate(clip, missed_speech_threshold=None, vad_threshold=None).text:
            continue
        passed_over += 1
        transcript = default.generate(clip)
        assert transcript.text or transcript.warnings
        assert all(0 <= segment.start < segment.end <= 2 for segment in transcript.segments)
        recovered += len(set(words_of(transcript.text)) & set(words_of(reference))) >= 2
    assert recovered >= max(2, passed_over * 2 / 3)


@pytest.mark.large
def test_hotwords_get_more_names_right_and_change_no_other_word(default, tts):
    names = ["Siobhan Okonkwo", "Anneliese Brandt", "Priyanka Raghunathan", "Ragnhild Skovgaard", "Ximena Quispe"]
    spoken = [tts.generate(f"The report was written by {name} last spring.") for name in names]

    def right(**options):
        clips, rate = [each.samples for each in spoken], spoken[0].sample_rate
        texts = [words_of(each.text) for each in default.generate(clips, sample_rate=rate, language="en", **options)]
        assert all(text[:5] + text[-2:] == words_of("The report was written by last spring") for text in texts)
        return {word for name, text in zip(names, texts, strict=True) for word in words_of(name) if word in text}

    assert right() < right(hotwords=names)


@pytest.mark.large
def test_the_default_models_hear_no_filler_word_in_a_bar_of_music(default, speech):
    music = samples_of(speech / "sounds/music_brahms.ogg")
    assert [default.generate(music[second * 16000 :][:16000]).text for second in range(0, 40, 4)] == [""] * 10
