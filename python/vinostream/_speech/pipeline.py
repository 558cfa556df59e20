"""Speech to text."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Literal, TypeAlias

from .. import _core
from .._hub import ModelName, resolve_model
from .._hub.networks import fetch
from .._options import check_option_names, warn
from .._selection import Selection
from .._streaming.pipeline import Pipeline, Prepared
from .._streaming.streamers import ending_on_error
from .._text.config import SchedulerConfig, core_options
from .._text.tokenizer import Tokenizer
from .._transcript.segment import Segment
from .._transcript.transcript import Transcript
from .checkpoint import can_translate, default_options
from .default_models import SMALL, DefaultModels
from .live import LiveTranscriber
from .reading import Editor, Reading, SegmentStream
from .script import Script, keep_segments, read_script, text_of
from .speakers import SpeakerModels, check_known, read_voice, speaker_range

if TYPE_CHECKING:
    from numpy.typing import NDArray

AudioInput: TypeAlias = "str | os.PathLike[str] | bytes | BinaryIO | NDArray[Any] | Sequence[float]"

_CANNOT_TRANSLATE = (
    'this model was not trained for task="translate", so its text may stay in the spoken language: '
    "openai/whisper-large-v3 and openai/whisper-small were"
)


@dataclass(init=False)
class WhisperGenerationConfig(Selection):
    """How speech is transcribed. A threshold of `None` turns its guard off."""

    language: str | Sequence[str] | None = None
    """As "de", "German" or "<|de|>". By default it is detected, and with a list among those alone."""
    task: str = "transcribe"
    """Or "translate", into English."""
    initial_prompt: str | None = None
    """Text that every window is taken to follow. It guides spelling and style."""
    hotwords: str | Sequence[str] | None = None
    word_timestamps: bool = False
    return_timestamps: bool | str = True
    """Segments always have times. "word" is another way to set `word_timestamps`."""

    max_new_tokens: int | None = None
    """The limit for each window of up to 30 s."""
    num_beams: int = 1
    length_penalty: float = 1.0
    temperature: float | Sequence[float] = 0.0
    """0 is greedy. Of a sequence, all but the first replace `fallback_temperatures`."""
    fallback_temperatures: Sequence[float] = (0.2, 0.5, 0.8)
    """A window that fails a guard is decoded again with each of these that is above `temperature`."""
    rng_seed: int = 0

    vad_threshold: float | None = 0.5
    """The probability at which sound counts as speech. With `None`, everything goes to the model."""
    no_speech_threshold: float | None = 0.6
    """Whisper's text is dropped if it finds no speech likelier than this, and that text is unlikely too."""
    logprob_threshold: float | None = -1.0
    """Whisper decodes a window again if its mean log-probability is lower."""
    compression_ratio_threshold: float | None = 2.4
    """Text that repeats itself more than this many times over, while the audio does not, is a loop."""
    missed_speech_threshold: float | None = 0.25
    """So many seconds of speech without a word are cut out and decoded on their own."""

    diarize: bool = False
    """Tells speakers apart by their voices. The next two imply it."""
    num_speakers: int | tuple[int, int] | None = None
    """A number, or `(least, most)`. By default it is found."""
    known_speakers: Mapping[str, AudioInput] | None = None
    """A few seconds of each voice that is to get a name. An array is at 16 kHz."""

    style: Literal["verbatim", "clean"] = "verbatim"
    """The style "clean" leaves out fillers and stutters, and writes numbers, times and sums in digits."""

    @property
    def _labels_speakers(self) -> bool:
        return bool(self.diarize or self.num_speakers is not None or self.known_speakers)

    def validate(self) -> None:
        super().validate()
        if self.style not in ("verbatim", "clean"):
            raise ValueError(f'style must be "verbatim" or "clean", not {self.style!r}')
        self._to_core().validate()

    def _to_core(self, with_voices: bool = False) -> _core.WhisperGenerationConfig:
        """The known voices are arrays once a pipeline has resolved the config."""
        fields = vars(self) | {name: getattr(self, name) or "" for name in ("initial_prompt", "hotwords")}
        fields["languages"] = []
        if isinstance(self.language, list | tuple):
            if not self.language or not all(isinstance(name, str) for name in self.language):
                raise ValueError(f"language must be a name or a list of names, not {self.language!r}")
            fields |= {"language": None, "languages": self.language}
        if isinstance(self.hotwords, list | tuple):
            fields["hotwords"] = ", ".join(map(str, self.hotwords))
        if isinstance(self.temperature, list | tuple) and self.temperature:
            fields["temperature"], *fields["fallback_temperatures"] = self.temperature
        if self.return_timestamps == "word":
            fields["return_timestamps"] = True
        if self.word_timestamps not in (True, False, None):
            raise ValueError(f"word_timestamps cannot be {self.word_timestamps!r}")
        known = check_known(self.known_speakers)
        fields["known_speakers"] = {name: voice.tobytes() if with_voices else b"" for name, voice in known.items()}
        fields["num_speakers"] = speaker_range(self.num_speakers)
        # The rest of the selection is applied as the audio is decoded.
        fields |= {"start": self._range[0], "split": self.channels == "split"}
        return _core.WhisperGenerationConfig(fields | {"word_timestamps": True})  # subtitles need the words' times


ASRGenerationConfig = WhisperGenerationConfig


def _new_cleaner(task: str) -> Editor:
    from .._transcript.clean import Cleaner

    return Cleaner("en" if task == "translate" else None)


class ASRPipeline(Pipeline[AudioInput, WhisperGenerationConfig, Transcript, Segment]):
    """Transcribes audio of any length with a Parakeet or Whisper model, given by its Hugging Face id or folder.

    With no model, Parakeet takes speech in 24 languages, and Whisper takes other speech and the options that only
    it has. Each is downloaded when it is first needed.

    An input is a path, bytes or a binary file in any container that FFmpeg reads, or an array with `sample_rate=`
    (default 16000). It is read as it is needed, so a file must stay open until its request ends.

    `speaker_model` is the .onnx file of a speaker-embedding model for `diarize`, in place of the default.
    """

    _core_type: ClassVar[type[_core.ASRPipeline]] = _core.ASRPipeline
    _default_model: ClassVar[str | None] = None
    _core: _core.ASRPipeline
    _stream_type = SegmentStream
    _input_options = ("sample_rate",)

    def __init__(
        self,
        model: ModelName | None = None,
        device: str = "CPU",
        *,
        weights: str = "int8",
        kernels: str = "auto",
        threads: int | None = None,
        scheduler_config: SchedulerConfig | None = None,
        revision: str | None = None,
        adapter: ModelName | None = None,
        speaker_model: str | os.PathLike[str] | None = None,
    ) -> None:
        self._speaker_models = SpeakerModels(speaker_model, self._download)
        model = self._default_model if model is None else model
        if model is None and (revision, adapter) != (None, None):
            raise ValueError(f"{'adapter' if revision is None else 'revision'} needs a model to be named")
        options = core_options(device, weights, kernels, threads, scheduler_config, adapter)
        defaults = DefaultModels(self._download)
        if model is None:
            core = _core.ASRPipeline(defaults, *options)
            folder = defaults.folders[0]
        else:
            folder = resolve_model(model, revision)
            core = self._core_type(folder, *options)
        self._name = None if model is None else os.fspath(model)
        super().__init__(
            core, Tokenizer._wrap(core.get_tokenizer(), folder, defaults.folders), WhisperGenerationConfig()
        )
        if speaker_model is not None:
            self._speaker_models.load_into(core)
        self._can_translate = can_translate(folder)
        try:
            self.set_generation_config(**default_options(folder, self.get_tokenizer()))
        except (ValueError, TypeError) as error:
            warn(f"{folder}: the language and task in generation_config.json are ignored: {error}")

    @property
    def languages(self) -> list[str]:
        """The codes that `language` may be."""
        return self._core.get_languages()

    def preload(self) -> None:
        """With no model named, loads the one that the current config most likely needs, so that no request waits."""
        self._core.preload(self._request_config(self._config))

    def align(
        self, audio: AudioInput, text: Script, generation_config: WhisperGenerationConfig | None = None, **options: Any
    ) -> Transcript:
        """Gives a transcript of exactly this text, with the times at which its words are spoken.

        The text may also be a `Transcript`, or the `Path` of a text or a subtitle file, whose cues are kept. What
        nobody says, and speech that the text lacks, get a warning. The text of another recording is a `ValueError`.
        """
        script = read_script(text)
        lines = text_of(script)
        if options.get("style") == "clean":
            raise ValueError('style="clean" does not apply to align, which keeps the text as it is')
        of_config, of_input = self._split_options(options)
        config = self._resolve_config(generation_config, of_config)
        reading = Reading(audio, config, True, self._name, **of_input)
        aligned = reading.transcript(self._core.align(_core.AudioInput(reading), lines, self._request_config(config)))
        return aligned if isinstance(script, str) else keep_segments(script, aligned)

    def live(
        self,
        sample_rate: int = 16000,
        generation_config: WhisperGenerationConfig | None = None,
        *,
        end_of_turn_pause: float = 0.8,
        update_interval: float = 0.4,
        short_pause: float | None = None,
        max_turn_pause: float | None = None,
        turn_judge: Callable[[str], float | None] | None = None,
        one_speaker: bool = False,
        **options: Any,
    ) -> LiveTranscriber:
        """Starts to transcribe audio that is still arriving.

        A pause of `end_of_turn_pause` seconds ends a turn. The text is updated after every `update_interval` seconds
        of audio, or as often as the CPU allows. A pause of `short_pause` seconds gives an event that says `paused`.

        With `max_turn_pause`, a turn that does not seem finished lasts until a pause that long. `turn_judge` may give
        the probability that its text is finished. `one_speaker` ignores the much quieter voices behind the speaker.
        """
        own = {
            "end_of_turn_pause": float(end_of_turn_pause),
            "update_interval": float(update_interval),
            "short_pause": short_pause,
            "max_turn_pause": max_turn_pause,
            "turn_judge": turn_judge,
            "one_speaker": one_speaker,
        }
        check_option_names(options, [*vars(self._config), *own, "sample_rate"])
        config = self._resolve_config(generation_config, options)
        config._refuse_selection("live audio")
        if config.style == "clean":
            raise ValueError('style="clean" needs whole sentences, and does not apply to live audio')
        if config.task == "translate" and not self._can_translate:
            warn(_CANNOT_TRANSLATE)
        core = self._core.live(self._request_config(config), own)
        return LiveTranscriber(core, sample_rate, self)

    @staticmethod
    def _download(model_id: str) -> None:
        fetch(model_id)

    def _is_batch(self, input: Any) -> bool:
        return isinstance(input, list | tuple) and not (input and isinstance(input[0], numbers.Number))

    def _resolve_config(self, config: object, options: Mapping[str, Any]) -> WhisperGenerationConfig:
        resolved = super()._resolve_config(config, options)
        self._core.validate(resolved._to_core())
        if known := resolved.known_speakers:  # now, since a file can be read only once
            resolved.known_speakers = {name: read_voice(name, audio) for name, audio in known.items()}
        return resolved

    def _request_config(self, config: WhisperGenerationConfig) -> Any:
        if config._labels_speakers:
            self._speaker_models.load_into(self._core)
        return config._to_core(with_voices=True)

    def _prepare(self, input: AudioInput, config: WhisperGenerationConfig, **input_options: Any) -> Prepared:
        with_words = bool(config.word_timestamps) or config.return_timestamps == "word"
        new_editor = partial(_new_cleaner, config.task) if config.style == "clean" else None
        reading = Reading(input, config, with_words, self._name, new_editor, **input_options)
        if config.task == "translate" and not self._can_translate:
            reading.notes.append(_CANNOT_TRANSLATE)
        core = self._request_config(config)
        return Prepared(_core.AudioInput(reading), core, reading.transcript, reading.item, reading.finish)

    def _generate(
        self,
        core: Any,
        input: Any,
        config: object,
        streamer: object,
        return_exceptions: bool,
        options: Mapping[str, Any],
    ) -> Any:
        configs = [each or self._config for each in (config if isinstance(config, list | tuple) else [config])]
        fields = [each if isinstance(each, Mapping) else getattr(each, "__dict__", {}) for each in configs]
        if streamer is not None and any({**each, **options}.get("style") == "clean" for each in fields):
            with ending_on_error(streamer):
                raise ValueError('a streamer gets the model\'s own tokens: with style="clean", use stream()')
        return super()._generate(core, input, config, streamer, return_exceptions, options)


class WhisperPipeline(ASRPipeline):
    """An `ASRPipeline` that takes only Whisper models, whisper-small by default, and so honours every option."""

    _core_type = _core.WhisperPipeline
    _default_model = SMALL
