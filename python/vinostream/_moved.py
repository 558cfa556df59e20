"""A pickle names the module of each class. Release 0.1.0 wrote these names, of modules that have since moved."""

import sys

from . import _transcript
from ._speech import live, pipeline
from ._streaming import results
from ._text import config, tokenizer
from ._transcript import transcript

_MODULES = {"_config": config, "_live": live, "_results": results, "_tokenizer": tokenizer, "_whisper": pipeline}

sys.modules.update({f"{__package__}.{name}": module for name, module in _MODULES.items()})
vars(_transcript).update({name: getattr(transcript, name) for name in ("Segment", "Transcript", "Word")})
