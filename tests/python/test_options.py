"""What an unknown option is told."""

import dataclasses
import random

import pytest
import vinostream as vs

CONFIGS = [vs.GenerationConfig, vs.WhisperGenerationConfig, vs.SchedulerConfig]
# Real options of OpenAI, transformers, vLLM, OpenVINO GenAI and faster-whisper.
LACKING = """tools tool_choice response_format json_schema regex grammar best_of echo suffix n user max_length max_time
typical_p top_a epsilon_cutoff penalty_alpha num_beam_groups diversity_penalty bad_words_ids bos_token_id pad_token_id
suppress_tokens early_stopping use_cache encoder_repetition_penalty prompt_logprobs stop_criteria adapters vad_filter
patience condition_on_previous_text without_timestamps clip_timestamps chunk_length hallucination_silence_threshold"""


def complaint(config, name):
    with pytest.raises(TypeError, match=f"unknown option '{name}'") as caught:
        config(**{name: 1})
    return str(caught.value)


@pytest.mark.parametrize("config", CONFIGS)
def test_an_option_that_we_lack_gets_no_suggestion(config):
    names = set(LACKING.split()) - {field.name for field in dataclasses.fields(config)}
    assert [name for name in names if "did you mean" in complaint(config, name)] == []


@pytest.mark.parametrize("config", CONFIGS)
def test_a_slip_of_one_letter_gets_the_right_suggestion(config):
    chance = random.Random(0)
    for name in (field.name for field in dataclasses.fields(config) if len(field.name) > 5):
        at = chance.randrange(3, len(name))
        for slip in name[:at] + name[at + 1 :], name[:at] + name[at] + name[at:], name.upper():
            assert f"did you mean '{name}'" in complaint(config, slip)


@pytest.mark.parametrize(("name", "ours"), [("seed", "rng_seed"), ("max_tokens", "max_new_tokens")])
def test_another_librarys_name_leads_to_ours(name, ours):
    assert f"did you mean '{ours}'" in complaint(vs.GenerationConfig, name)
