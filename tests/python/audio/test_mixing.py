"""A mix of channels cancels no voice, drowns none, and says when it may lose one."""

import numpy as np
import pytest
from recordings import RATE, encode_tracks, music, noise, on_channels, tone, weather
from vinostream._audio import open_audio
from vinostream._audio.pcm import Converter

SPEECH = weather()
FIRST, SECOND = SPEECH[: 15 * RATE // 2], SPEECH[15 * RATE // 2 :]
# Held notes over plucked ones, with a rest every five seconds.
BAND = (music(15)[: 14 * RATE] + tone(14) / 3) * (np.arange(14 * RATE) % (5 * RATE) < 4.7 * RATE)


def mix(channels):
    audio = open_audio(channels)
    return np.concatenate(list(audio.blocks)), audio.warnings


def decibels(samples, voice):
    """The level at which the samples hold the voice, of either sign in each second."""
    seconds = range(0, len(voice), RATE)
    held = sum(abs(samples[: len(voice)][at : at + RATE] @ voice[at : at + RATE]) for at in seconds)
    return 20 * np.log10(held / (voice @ voice))


def below_speech(sound, decibels):
    return sound[: len(SPEECH)] * (SPEECH.std() / sound.std() * 10 ** (-decibels / 20))


@pytest.mark.parametrize("background", [noise(14), music(14)], ids=["hiss", "music"])
def test_a_voice_that_is_inverted_in_one_channel_is_kept(background):
    stereo = np.stack([SPEECH, -SPEECH]) + below_speech(background, 14)
    converter = Converter(RATE)
    live = np.concatenate([block for chunk in np.array_split(stereo.T, 700) for block in converter.convert(chunk)])
    assert decibels(live, SPEECH) > -2
    for source in (stereo, encode_tracks("flac", "flac", stereo)):
        samples, warnings = mix(source)
        assert decibels(samples, SPEECH) > -1 and warnings == []


@pytest.mark.parametrize("quiet_turn", [0, 1])
def test_a_much_quieter_speaker_on_the_other_channel_is_raised(quiet_turn):
    turns = [(0, FIRST), (8, SECOND)]
    stereo = on_channels(*([turn] for turn in turns))
    stereo[quiet_turn] *= 10 ** (-26 / 20)
    for source in (stereo, encode_tracks("flac", "flac", stereo)):
        samples, warnings = mix(source)
        first, second = (decibels(samples[at * RATE :], voice) for at, voice in turns)
        assert abs(first - second) < 12
        assert len(warnings) == 1 and 'channels="split"' in warnings[0]


@pytest.mark.parametrize("gain", [1, 0.05])
def test_speakers_who_talk_at_once_get_a_warning(gain):
    samples, warnings = mix(on_channels([(0, FIRST)], [(0, gain * SECOND)]))
    assert decibels(samples, FIRST) > -7 and 'channels="split"' in warnings[0]


@pytest.mark.parametrize(
    "right",
    [SPEECH, 0.05 * SPEECH, 0.5 * np.roll(SPEECH, 40), below_speech(noise(14), 26), below_speech(BAND, 20)],
    ids=["same", "panned", "spaced", "hiss", "music"],
)
def test_one_voice_in_stereo_gets_no_warning_and_nothing_is_raised(right):
    samples, warnings = mix(np.stack([SPEECH, right]))
    assert warnings == [] and (np.abs(samples) <= np.abs(SPEECH) + np.abs(right) + 1e-6).all()
