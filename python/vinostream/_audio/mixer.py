"""Makes one channel of several, so that no voice is cancelled or drowned."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core import Downmix, Vad

Samples: TypeAlias = NDArray[np.float32]
Values: TypeAlias = NDArray[Any]

_FRAME = 0.02  # seconds

# Energies are mean squares of a frame, and a level is the energy of a voice's loud frames.
_FAINTEST_VOICE = 1e-7  # -70 dBFS
_USUAL_VOICE = 2e-3  # -27 dBFS
_LEAK = 30  # 15 dB: a channel that has another's sound this much fainter has only a leak of it
_TOLERATED_IMBALANCE = 10  # 10 dB
_HANGOVER = 12  # frames for which a voice keeps the floor, which covers its reverberation and its echo
# Channels whose loudness rises and falls together like this hold the same sound, whatever their phase.
_SAME_ENVELOPE = 0.6
_SECONDS_OF_OWN_SPEECH = 2
# A block holds a voice if the VAD is this sure of so large a share of it.
_SURE, _SHARE_OF_SPEECH = 0.9, 0.25
_VAD_RATE = 16000


class Mixer:
    """Takes consecutive blocks of `[samples, channels]`. Voices are levelled only in blocks of 0.5 s or more."""

    def __init__(self, rate: int, channel: int | None = None, warn: Callable[[str], None] = lambda _: None) -> None:
        self._rate, self._channel, self._warn = rate, channel, warn
        self._reset(0)

    def _reset(self, channels: int) -> None:
        self._channels, self._downmix = channels, Downmix(channels, self._rate)
        self._leveller = _Leveller(channels, self._rate)

    def mix(self, block: Samples) -> Samples:
        channels = block.shape[1]
        if self._channel is not None:  # a broadcast may have fewer channels for a while
            return block[:, self._channel] if self._channel < channels else np.zeros(len(block), np.float32)
        if channels == 1:
            return block[:, 0]
        if channels != self._channels:
            self._reset(channels)

        weights = np.array(self._downmix.weights(block.tobytes()), np.float32)
        mono: Samples = np.einsum("i,it->t", weights, self._leveller.level(np.ascontiguousarray(block.T)))
        if np.count_nonzero(self._leveller.seconds_of_speech >= _SECONDS_OF_OWN_SPEECH) > 1:
            self._warn(
                "its channels seem to hold different speech, and their mix loses what is said at once: "
                'channels="split" (--channels split) transcribes each by itself'
            )
        return mono


class _Leveller:
    """An automatic mixer: it raises a channel that has a quiet voice of its own, while no louder one speaks."""

    def __init__(self, channels: int, rate: int) -> None:
        self._rate, self._frame_size = rate, round(_FRAME * rate)
        self._vads = [Vad() for _ in range(channels)]
        self._levels = np.zeros(channels)
        self._recent: Values = np.zeros((channels, _HANGOVER))
        self._gains: Values = np.ones((channels, 1), np.float32)
        self.seconds_of_speech = np.zeros(channels)
        """Of the blocks in which a channel had speech that no other had."""

    def level(self, rows: Samples) -> Samples:
        count = rows.shape[1] // self._frame_size
        if count * _FRAME < 0.5:
            return np.asarray(rows * self._gains[:, -1:], np.float32)
        frames = rows[:, : count * self._frame_size].reshape(len(rows), count, -1)
        energy = np.einsum("cft,cft->cf", frames, frames).astype(np.float64) / self._frame_size
        ranked = np.sort(energy)
        floor, level = ranked[:, count // 10], ranked[:, -1 - count // 10]

        # Most stereo has one sound in both channels, and costs no VAD.
        for channel in np.flatnonzero((level > _FAINTEST_VOICE) & ~_is_shared(energy, level)).tolist():
            if self._hears_voice(channel, rows[channel]):
                self._levels[channel] = max(self._levels[channel], level[channel])
                self.seconds_of_speech[channel] += count * _FRAME

        gains = self._gains = np.hstack([self._gains[:, -1:], self._frame_gains(energy, floor)])
        if (gains == 1).all():
            return rows
        ramp = np.linspace(0, 1, self._frame_size, dtype=np.float32)  # a step would click
        raised = frames * (gains[:, :-1, None] + np.diff(gains)[:, :, None] * ramp)
        return np.hstack([raised.reshape(len(rows), -1), rows[:, count * self._frame_size :] * gains[:, -1:]])

    def _hears_voice(self, channel: int, samples: Samples) -> bool:
        # Picking samples is how Silero's own code changes the rate.
        picked = samples[np.arange(len(samples) * _VAD_RATE // self._rate) * self._rate // _VAD_RATE]
        return bool(np.mean(np.array(self._vads[channel].probabilities(picked.tobytes())) >= _SURE) >= _SHARE_OF_SPEECH)

    def _frame_gains(self, energy: Values, floor: Values) -> Values:
        above_noise = np.hstack([self._recent, np.where(energy > 4 * floor[:, None], energy, 0)])
        self._recent = above_noise[:, -_HANGOVER:]
        gains = np.ones(energy.shape, np.float32)
        target = max(self._levels.max(), _USUAL_VOICE)
        for channel in np.flatnonzero((self.seconds_of_speech > 0) & (self._levels * _TOLERATED_IMBALANCE < target)):
            others = np.delete(above_noise, channel, axis=0).max(axis=0)
            held = np.lib.stride_tricks.sliding_window_view(others, _HANGOVER + 1).max(axis=1)
            # A sound that is louder than the channel's voice has been so far is not raised beyond the target.
            loudest = max(self._levels[channel], energy[channel].max() / _TOLERATED_IMBALANCE)
            gains[channel, held < self._levels[channel]] = max(math.sqrt(target / loudest), 1)
        return gains


def _is_shared(energy: Values, level: Values) -> Values:
    """For each channel, whether another has the same sound, and more than a faint leak of it."""
    envelopes = np.sqrt(energy)
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    products = np.einsum("if,jf->ij", envelopes, envelopes)
    alike = products > _SAME_ENVELOPE * np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    np.fill_diagonal(alike, False)
    return np.asarray((alike & (level * _LEAK > level[:, None])).any(axis=1))
