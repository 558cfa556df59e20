"""A pickle names the module of each class. Earlier releases wrote these names, of classes that have since moved."""

import sys

from . import _transcript
from ._speech import live, pipeline
from ._streaming import results
from ._text import config, tokenizer
from ._transcript import segment, transcript

_MODULES = {"_config": config, "_live": live, "_results": results, "_tokenizer": tokenizer, "_whisper": pipeline}

sys.modules.update({f"{__package__}.{name}": module for name, module in _MODULES.items()})
for _module in _transcript, transcript:
    vars(_module).update(Segment=segment.Segment, Transcript=transcript.Transcript, Word=segment.Word)
