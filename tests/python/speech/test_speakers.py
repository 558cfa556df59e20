"""Who said what, with the real networks. The talk is that of two of Piper's voices."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import vinostream as vs
from recordings import RATE, encode, noise, samples_of, silence, weather
from typer.testing import CliRunner
from vinostream import cli
from vinostream._hub.networks import SEGMENTATION, fetch


@pytest.fixture(scope="module")
def asr(whisper_folder, speaker_model):
    with vs.ASRPipeline(whisper_folder, speaker_model=speaker_model) as pipeline:
        pipeline.set_generation_config(language="en")
        yield pipeline


def turns_of(labels):
    return [label for before, label in zip([None, *labels], labels, strict=False) if label != before]


def turns(transcript):
    return turns_of([segment.speaker for segment in transcript.segments])


def test_speakers_are_numbered_by_first_speech_and_every_word_has_its_segments(asr, dialogue):
    transcript = asr.generate(dialogue.samples, diarize=True, word_timestamps=True)
    assert turns(transcript) == ["1", "2", "1", "2"] and transcript.speakers == ["1", "2"]
    assert all({word.speaker for word in segment.words} == {segment.speaker} for segment in transcript.segments)
    assert transcript.text == asr.generate(dialogue.samples).text and not transcript.warnings


def test_one_reader_is_one_speaker_and_silence_has_none(asr):
    assert asr.generate(weather(), diarize=True).speakers == ["1"]
    assert asr.generate(silence(2), diarize=True).segments == asr.generate(silence(0), num_speakers=2).segments == []


def test_a_stream_a_batch_and_a_stop_give_the_same_labels(asr, dialogue):
    samples = np.tile(dialogue.samples, 6)
    whole = asr.generate([samples, weather()], diarize=True)[0]
    assert turns(whole) == ["1", "2"] * 12
    stream = asr.stream(samples, diarize=True)
    assert list(stream) == whole.segments and stream.result() == whole
    stream = asr.stream(samples, diarize=True)
    first = [next(stream) for _ in range(3)]
    stream.stop()
    assert stream.result().segments == first == whole.segments[:3]


@pytest.mark.parametrize(("count", "found"), [(1, 1), (2, 2), (3, 3), ((1, 5), 2)])
def test_the_given_number_of_speakers_holds(asr, dialogue, count, found):
    assert len(asr.generate(dialogue.samples, num_speakers=count).speakers) == found


def test_a_known_voice_gets_its_name_and_a_stranger_never_does(asr, dialogue, tmp_path):
    (tmp_path / "guest.mp3").write_bytes(encode(dialogue.guest, "mp3", "libmp3lame", rate=44100))
    with open(tmp_path / "guest.mp3", "rb") as file:
        named, alone = asr.generate([dialogue.samples, dialogue.host], known_speakers={"Guest": file})
    assert turns(named) == ["1", "Guest", "1", "Guest"] and alone.speakers == ["1"]
    assert set(named.to_dict()["segments"][0]) == set(alone.to_dict()["segments"][0])


def test_each_split_channel_may_have_several_speakers(asr, dialogue):
    right = np.concatenate([silence(2), dialogue.host, silence(60)])[: len(dialogue.samples)]
    transcript = asr.generate(np.stack([dialogue.samples, right], 1), channels="split", diarize=True)
    assert transcript.speakers == ["1", "2", "3"] and turns(transcript).count("2") <= 2


def test_people_who_speak_at_once_get_a_warning_with_the_time(asr, speech):
    with pytest.warns(UserWarning, match=r"the speech from 1\d\.\d s to .* two people speak at once"):
        asr.generate(speech / "talk" / "ami_EN2001a_0.flac", diarize=True)


@pytest.mark.filterwarnings("ignore:.*has no text")
def test_the_sides_of_a_real_call_are_told_apart_in_one_channel(asr, speech):
    path = speech / "talk" / "hvb_3715af35862a4e14.flac"
    truth, sides = json.loads(path.with_suffix(".json").read_text()), []
    for segment in asr.generate(samples_of(path), diarize=True, word_timestamps=True).segments:
        for middle in ((word.start + word.end) / 2 for word in segment.words):
            sides += [(t["speaker"], segment.speaker) for t in truth if t["start"] <= middle <= t["end"]]
    assert len(sides) > 60 and np.mean([side in (("agent", "1"), ("caller", "2")) for side in sides]) >= 0.97


def test_live_all_text_has_its_speaker_by_the_end_of_its_turn(asr, dialogue):
    with asr.live(known_speakers={"Guest": dialogue.guest}) as live:
        live.feed(dialogue.samples)
        live.finish()
        events = list(live)
    assert turns_of([event.speaker for event in events if event.speaker]) == ["1", "Guest", "1", "Guest"]
    assert all(event.speaker for event in events if event.end_of_turn)
    with asr.live() as live:
        live.feed(dialogue.samples)
        live.finish()
        assert "".join(event.stable for event in live) == "".join(event.stable for event in events)


def test_the_command_names_speakers_and_writes_rttm(whisper_folder, speaker_model, dialogue, tmp_path):
    for name, samples in ("my talk", dialogue.samples), ("guest", dialogue.guest):
        (tmp_path / f"{name}.wav").write_bytes(encode(samples, "wav", "pcm_s16le"))
    options = ["-m", whisper_folder, "--speaker-model", speaker_model, "-f", "rttm", "-f", "txt", "-o", tmp_path]
    command = ["transcribe", tmp_path / "my talk.wav", *options, "--known-speaker", f"The guest={tmp_path}/guest.wav"]
    assert CliRunner().invoke(cli.app, list(map(str, command))).exit_code == 0
    rows = [line.split(" ") for line in (tmp_path / "my talk.rttm").read_text().splitlines()]
    assert {(len(row), row[0], row[1]) for row in rows} == {(10, "SPEAKER", "my_talk")}
    assert turns_of([row[7] for row in rows]) == ["1", "The_guest", "1", "The_guest"]
    assert "\nThe guest: " in (tmp_path / "my talk.txt").read_text()


def test_the_sample_takes_a_meeting_to_minutes(whisper_folder, smollm_folder, speaker_model, dialogue, tmp_path):
    for name, samples in ("meeting", np.tile(dialogue.samples, 7)), ("guest", dialogue.guest):
        (tmp_path / f"{name}.wav").write_bytes(encode(samples, "wav", "pcm_s16le"))
    models = ["--asr", whisper_folder, "--llm", smollm_folder, "--speaker-model", speaker_model, "--part-tokens", "600"]
    sample = Path(__file__).parents[3] / "samples" / "python" / "meeting_minutes.py"
    command = [sys.executable, sample, tmp_path / "meeting.wav", "--speaker", "Guest", tmp_path / "guest.wav", *models]
    minutes = json.loads(subprocess.check_output(command))
    assert minutes["speakers"] == ["Speaker 1", "Guest"] and minutes["summary"]
    assert all(item["owner"] in minutes["speakers"] for item in minutes["action_items"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_speakers": 0}, "from 1 to 64"),
        ({"num_speakers": (3, 2)}, "begin with the least"),
        ({"num_speakers": "two"}, "a number or"),
        ({"known_speakers": ["Guest"]}, "must map each name"),
        ({"known_speakers": {"2": weather()}}, "is no name"),
        ({"known_speakers": {"Guest": silence(3)}}, '"Guest" has under a second of speech'),
        ({"known_speakers": {"Guest": "nowhere.wav"}}, "'Guest'.*nowhere.wav"),
    ],
)
def test_bad_options_are_named(asr, options, message):
    with pytest.raises((ValueError, vs.AudioError), match=message):
        asr.generate(weather()[:RATE], **options)


def test_a_file_that_is_no_speaker_model_is_refused(whisper_folder, tmp_path):
    (tmp_path / "notes.onnx").write_text("not a model")
    for file, cause in (tmp_path / "notes.onnx", "no ONNX file"), (fetch(SEGMENTATION), "its output|take"):
        with pytest.raises(vs.ModelError, match=f"it is no speaker-embedding model: .*({cause})"):
            vs.ASRPipeline(whisper_folder, speaker_model=file)
    with pytest.raises(vs.ModelError, match="no such file"):
        vs.ASRPipeline(whisper_folder, speaker_model=tmp_path / "missing.onnx")


def test_a_file_in_wespeakers_layout_loads(whisper_folder, speaker_model, dialogue, tmp_path):
    model = onnx.load(speaker_model)
    del model.metadata_props[:]
    model.graph.node.insert(0, onnx.helper.make_node("Identity", ["feats"], ["x"]))
    model.graph.input[0].name = "feats"
    onnx.save(model, tmp_path / "wespeaker.onnx")
    asr = vs.ASRPipeline(whisper_folder, speaker_model=tmp_path / "wespeaker.onnx")
    assert turns(asr.generate(dialogue.samples, diarize=True)) == ["1", "2", "1", "2"]


@pytest.mark.parametrize("is_wespeaker", [False, True])
def test_filter_banks_are_kaldis(is_wespeaker):
    import kaldi_native_fbank as kaldi

    samples = weather()[: 2 * RATE] + noise(2, 3e-5)  # in digital silence, features are only rounding errors
    options = kaldi.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    options.frame_opts.window_type = "hamming" if is_wespeaker else "povey"
    reference = kaldi.OnlineFbank(options)
    reference.accept_waveform(RATE, (np.pad(samples, 120) * (32768 if is_wespeaker else 1)).tolist())
    ours = np.frombuffer(vs._core.fbank(samples.tobytes(), list(range(200)), is_wespeaker), np.float32)
    assert ours == pytest.approx(np.concatenate([reference.get_frame(n) for n in range(200)]), abs=0.02)
