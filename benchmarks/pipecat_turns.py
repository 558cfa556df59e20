"""pipecat's own turn detection with its defaults, for turn_taking.py. It runs in the environment of the clients.

Prints, for each recording of an .npz file, the seconds at which it ends a turn.
"""

import asyncio
import json
import sys

import numpy as np
from pipecat.audio.turn.base_turn_analyzer import EndOfTurnState
from pipecat.audio.turn.smart_turn.local_smart_turn_v3 import LocalSmartTurnAnalyzerV3
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADState

RATE, CHUNK = 16000, 320


async def ends_in(samples: np.ndarray, turns: LocalSmartTurnAnalyzerV3) -> list[float]:
    vad, ends, is_speaking = SileroVADAnalyzer(), [], False
    vad.set_sample_rate(RATE)
    turns.clear()
    pcm = (samples.clip(-1, 1) * 32767).astype("<i2")
    for at in range(0, len(pcm) - CHUNK, CHUNK):
        state = await vad.analyze_audio(chunk := pcm[at : at + CHUNK].tobytes())
        has_stopped = is_speaking and state == VADState.QUIET
        is_speaking = state == VADState.SPEAKING or (is_speaking and not has_stopped)
        verdict = turns.append_audio(chunk, is_speaking)
        if has_stopped:
            verdict, _ = await turns.analyze_end_of_turn()
        if verdict == EndOfTurnState.COMPLETE:
            ends.append((at + CHUNK) / RATE)
    return ends


async def main() -> None:
    turns = LocalSmartTurnAnalyzerV3()
    turns.set_sample_rate(RATE)
    print(json.dumps([await ends_in(samples, turns) for samples in np.load(sys.argv[1]).values()]))


asyncio.run(main())
