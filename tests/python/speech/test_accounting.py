"""Every stretch of speech ends with text or with a warning. On real recordings, with whisper-base."""

import csv
import itertools
import random
import time
from collections import Counter

import numpy as np
import pytest
import vinostream as vs
from recordings import samples_of, silence, words_of

pytestmark = pytest.mark.filterwarnings("ignore:.*has no text")

HOTWORDS = "Kubernetes, Grafana, Terraform, Postgres"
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


def joined(clips, pause):
    return np.concatenate([part for clip in clips for part in (clip, silence(pause))])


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


def test_digits_said_with_pauses_are_written_once(asr, speech):
    call = next((speech / "talk").glob("hvb_22bb*.flac"))  # it holds a postcode, digit by digit
    words = [word for each in asr.generate(call, language="en", word_timestamps=True).segments for word in each.words]
    said = words_of("".join(word.text for word in words if 30 < word.start < 38))
    names = {"3": "three", "6": "six", "7": "seven"}
    postcode = "".join(said).translate(str.maketrans(names))
    assert postcode in ("ninesixsevenseventhree", "ninesixseventhree")  # the first reading misses a seven


def test_a_second_reading_of_meetings_leaves_fewer_words_out(asr, speech):
    meetings = sorted((speech / "talk").glob("ami_*.flac"))

    def left_out(**options):
        texts = [each.text for each in asr.generate(meetings, language="en", **options)]
        said = [Counter(words_of(path.with_suffix(".txt").read_text())) for path in meetings]
        return sum((words - Counter(words_of(text))).total() for words, text in zip(said, texts, strict=True))

    assert left_out() < 0.9 * left_out(logprob_threshold=None)


def test_fluent_talk_is_read_again_when_voices_between_its_words_were_passed_over(asr, speech):
    meeting = speech / "talk/ami_EN2005a_0.flac"  # the first reading is sure, and in long sentences
    assert "understanding um the intricacies" in " ".join(words_of(asr.generate(meeting, language="en").text))


def test_a_second_reading_writes_nothing_of_its_prompt_over_music(asr, speech):
    music = samples_of(speech / "sounds/music_brahms.ogg")[: 16 * 16000]
    turn = samples_of(speech / "short/1089-134691-0000.flac")
    text = asr.generate(joined([turn, turn, music], 1.5), language="en").text
    assert words_of(text) == ["he", "could", "wait", "no", "longer"] * 2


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
@pytest.mark.parametrize(
    ("start", "end", "once"), [(62, 92, ["lucidity", "painting", "etchings"]), (46, 57, ["same", "john", "collier"])]
)
def test_live_parakeet_writes_no_words_twice_when_it_passes_over_committed_ones(download, speech, start, end, once):
    audio = samples_of(speech / "long/1272-128104.flac")[start * 16000 : end * 16000]
    live = vs.ASRPipeline(download("nvidia/parakeet-tdt-0.6b-v3")).live()
    for at in range(0, len(audio), 320):
        live.feed(audio[at : at + 320])
        time.sleep(0.02)  # audio that comes all at once is decoded in one go
    live.finish()
    words = words_of("".join(event.stable for event in live))
    assert [words.count(word) for word in once] == [1, 1, 1]


@pytest.mark.large
def test_parakeet_adds_no_word_to_a_clip_that_ends_at_a_pause_within_a_sentence(download, speech):
    asr = vs.ASRPipeline(download("nvidia/parakeet-tdt-0.6b-v3"))
    audio = samples_of(speech / "long/1462-170138.flac")[: 100 * 16000]
    words = [word for segment in asr.generate(audio, word_timestamps=True).segments for word in segment.words]
    pauses = [(last, following) for last, following in itertools.pairwise(words) if following.start - last.end > 0.35]
    added, added_unguarded = 0, 0
    for (_, first), (last, following) in itertools.pairwise(pauses):
        clip = audio[round((first.start - 0.3) * 16000) : round(min(following.start, last.end + 0.8) * 16000)]
        pieces, spoken = [], words_of(last.text)[-1]
        asr.generate(clip, streamer=pieces.append)
        kept, unguarded = words_of("".join(pieces)), words_of(asr.generate(clip, no_speech_threshold=None).text)
        assert spoken in kept or spoken not in unguarded
        added += spoken in kept[-3:-1]
        added_unguarded += spoken in unguarded[-3:-1]
    assert 3 * added < added_unguarded


@pytest.mark.large
def test_parakeets_unsure_words_stay_when_they_are_a_far_quieter_speakers(download, speech):
    asr = vs.ASRPipeline(download("nvidia/parakeet-tdt-0.6b-v3"))
    loud, quiet = (samples_of(speech / "short" / name) for name in ("1089-134691-0000.flac", "777-126732-0004.flac"))
    audio = joined([loud, quiet / 100], 0.3)
    guarded = asr.generate(audio, missed_speech_threshold=None)
    assert guarded.segments[-1].end > len(audio) / 16000 - 1.5
    assert guarded.text == asr.generate(audio, missed_speech_threshold=None, no_speech_threshold=None).text


@pytest.mark.large
def test_the_default_models_keep_a_single_word_that_the_detector_doubts(speech):
    asr = vs.ASRPipeline()
    assert words_of(asr.generate(speech / "sounds/digits/7_s2_1.wav").text) == ["seven"]
    with pytest.warns(UserWarning, match="has no text"):
        assert asr.generate(speech / "sounds/digits/7_s2_5.wav").warnings


@pytest.mark.large
def test_parakeet_finds_words_in_clips_that_begin_and_end_in_mid_sentence(download, speech):
    asr, chance = vs.ASRPipeline(download("nvidia/parakeet-tdt-0.6b-v3")), random.Random(0)
    passed_over = recovered = 0
    for name, reference in list(references(speech, "short").items())[:20]:
        audio = samples_of(speech / "short" / name)
        start = chance.randrange(len(audio) // 2)
        clip = audio[start : start + 32000]
        if asr.generate(clip, missed_speech_threshold=None).text:
            continue
        passed_over += 1
        transcript = asr.generate(clip)
        assert transcript.text or transcript.warnings
        assert all(0 <= segment.start < segment.end <= 2 for segment in transcript.segments)
        recovered += len(set(words_of(transcript.text)) & set(words_of(reference))) >= 2
    assert recovered >= max(2, passed_over * 2 / 3)


@pytest.mark.large
def test_the_default_models_hear_no_filler_word_in_a_bar_of_music(speech):
    asr, music = vs.ASRPipeline(), samples_of(speech / "sounds/music_brahms.ogg")
    assert [asr.generate(music[second * 16000 :][:16000]).text for second in range(0, 40, 4)] == [""] * 10
