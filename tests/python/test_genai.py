"""OpenVINO GenAI's names, used the way its documentation uses them."""

import sys

import numpy as np
import pytest
import vinostream as vs
import vinostream.genai as openvino_genai
from recordings import weather

QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def pipe(smollm_folder):
    return openvino_genai.LLMPipeline(smollm_folder, "CPU", max_new_tokens=12)


@pytest.fixture(scope="module")
def answer(smollm_folder):
    return vs.LLMPipeline(smollm_folder).generate(QUESTION, max_new_tokens=12)


def test_one_text_gives_a_string_with_the_options_of_the_constructor(pipe, answer):
    pieces = []
    assert pipe.generate(QUESTION, streamer=pieces.append) == pipe(QUESTION) == "".join(pieces) == answer.text


def test_a_list_gives_texts_scores_and_metrics_that_add_up(pipe, answer):
    results = pipe.generate([QUESTION, "Count to five."])
    assert results.texts[0] == answer.text and len(results.texts) == len(results.scores) == 2
    metrics = pipe.generate([QUESTION]).perf_metrics
    metrics += pipe.generate([QUESTION]).perf_metrics
    assert metrics.get_num_generated_tokens() == 2 * answer.perf_metrics.num_generated_tokens
    assert metrics.get_load_time() > 0 and metrics.get_ttft().mean > metrics.get_ttft().std >= 0


def test_group_beam_search_gives_each_sequence(pipe):
    config = openvino_genai.GenerationConfig()
    config.update_generation_config(max_new_tokens=8, num_beam_groups=2, num_beams=4, diversity_penalty=1)
    config.num_return_sequences = config.num_beams
    config.stop_criteria = openvino_genai.StopCriteria.EARLY
    beams = pipe.generate([QUESTION], config)
    assert config.is_beam_search() and len(set(beams.texts)) > 1 and len(beams.texts) == 4
    assert beams.texts[3] in str(beams)


def test_a_chat_history_carries_a_conversation(pipe, answer):
    history = openvino_genai.ChatHistory()
    history.append({"role": "user", "content": QUESTION})
    assert pipe.generate(history).texts == [answer.text]
    history.set_extra_context({"mood": "calm"})
    template = "{{ mood }}: {{ messages[0].content }}"
    assert pipe.get_tokenizer().apply_chat_template(history, True, template) == f"calm: {QUESTION}"
    assert history.pop()["content"] == QUESTION and not history


def test_names_that_mean_nothing_else_work_on_our_own_pipelines(smollm_folder, answer):
    llm = vs.LLMPipeline(smollm_folder, "CPU", draft_model=vs.draft_model(smollm_folder, "CPU"))
    history = vs.ChatHistory([{"role": "user", "content": QUESTION}])
    assert llm.generate(history, max_new_tokens=12, stop_criteria=vs.StopCriteria.EARLY).texts == [answer.text]


def test_start_chat_remembers_earlier_turns(pipe):
    pipe.start_chat()
    first, second = (pipe.generate([QUESTION]).perf_metrics.get_num_input_tokens() for _ in range(2))
    pipe.finish_chat()
    assert second > first


def test_padded_input_ids_give_the_tokens_of_each_prompt_alone(pipe, answer):
    tokenizer = pipe.get_tokenizer()
    prompts = [
        tokenizer.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True)
        for text in (QUESTION, "Please name the three largest rivers of South America.")
    ]
    inputs = tokenizer.encode(prompts, add_special_tokens=False)
    assert inputs.input_ids.get_shape()[0] == 2 and inputs.attention_mask.data[0, 0] == 0
    assert tokenizer.decode(pipe.generate(inputs).tokens)[0] == answer.text
    assert pipe.generate(tokenizer.encode(prompts[0]).input_ids).tokens == [answer.tokens]
    assert tokenizer.get_eos_token() == "<|im_end|>"


def test_a_draft_model_changes_no_text(smollm_folder, answer):
    draft = openvino_genai.draft_model(smollm_folder, "CPU")
    pipe = openvino_genai.LLMPipeline(smollm_folder, "CPU", draft_model=draft)
    assert (
        pipe.generate(QUESTION, openvino_genai.GenerationConfig(max_new_tokens=12, num_assistant_tokens=4))
        == answer.text
    )


def test_a_property_without_effect_is_a_warning(smollm_folder, answer):
    with pytest.warns(UserWarning, match="CACHE_DIR has no effect"):
        pipe = openvino_genai.LLMPipeline(smollm_folder, "CPU", {"INFERENCE_NUM_THREADS": 1}, CACHE_DIR="cache")
    assert pipe.generate(QUESTION, max_new_tokens=12) == answer.text
    with pytest.raises(TypeError, match="adapters"):
        openvino_genai.LLMPipeline(smollm_folder, "CPU", adapters=None)


def test_continuous_batching_gives_generated_ids(smollm_folder, answer):
    scheduler = openvino_genai.SchedulerConfig()
    scheduler.dynamic_split_fuse = True
    scheduler.max_num_batched_tokens = sys.maxsize
    pipe = openvino_genai.ContinuousBatchingPipeline(smollm_folder, scheduler, "CPU")
    config = pipe.get_config()
    config.max_new_tokens = 12
    handle, tokens = pipe.add_request(0, QUESTION, config), []
    while pipe.has_non_finished_requests():
        pipe.step()
        while handle.can_read():
            tokens += handle.read()[0].generated_ids
    assert tokens == answer.tokens and handle.get_status() == openvino_genai.GenerationStatus.FINISHED
    assert pipe.generate([QUESTION], [config])[0].m_generation_ids == [answer.text]


def test_whisper_gives_chunks_and_words_only_when_asked(whisper_folder):
    raw_speech = weather().tolist()
    pipe = openvino_genai.WhisperPipeline(whisper_folder, "CPU")
    pieces = []
    plain = pipe.generate(raw_speech, streamer=pieces.append)
    assert "weather" in str(plain) and plain.chunks is plain.words is None
    assert "".join(pieces) == plain.texts[0]

    config = pipe.get_generation_config()
    config.language, config.task, config.return_timestamps = "<|en|>", "transcribe", True
    timed = pipe.generate(raw_speech, config, word_timestamps=True)
    assert timed.chunks[0].start_ts <= timed.words[0].start_ts < timed.words[-1].end_ts <= timed.chunks[-1].end_ts
    assert [each.word.strip() for each in timed.words] == timed.texts[0].split()

    result = openvino_genai.ASRPipeline(whisper_folder, "CPU", word_timestamps=True).generate(raw_speech)
    assert result.languages == ["en"] and [each.text.strip() for each in result.words[0]] == result.texts[0].split()


def test_a_voice_gives_a_tensor_for_each_text(voice_file, tts):
    pipe = openvino_genai.Text2SpeechPipeline(voice_file, "CPU")
    result = pipe.generate(["Good morning.", "Good night."])
    assert result.output_sample_rate == tts.sample_rate
    np.testing.assert_array_equal(result.speeches[1].data[0], tts.generate("Good night.").samples)
    with pytest.raises(ValueError, match="speaker="):
        pipe.generate("Hello.", np.zeros((1, 512)))
