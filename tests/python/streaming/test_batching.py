import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import vinostream as vs
from vinostream import GenerationStatus, RequestStatus

STRATEGIES = [
    {},
    {"do_sample": True, "rng_seed": -7, "top_p": 0.9},
    {"do_sample": True, "rng_seed": 1, "top_k": 20, "num_return_sequences": 2},
    {"num_beams": 3},
    {"prompt_lookup": True, "repetition_penalty": 0.7},
    {"dola_layers": [0], "repetition_penalty": 1.2},
]


@pytest.fixture(scope="module")
def llm(babbler_folder):
    with vs.LLMPipeline(babbler_folder, scheduler_config=vs.SchedulerConfig(enable_prefix_caching=False)) as pipeline:
        yield pipeline


def test_a_crowd_in_a_small_cache_gets_the_tokens_that_each_gets_alone(llm, babbler_folder):
    scheduler = vs.SchedulerConfig(num_kv_blocks=24, block_size=8, max_num_batched_tokens=32)
    pipeline = vs.ContinuousBatchingPipeline(babbler_folder, scheduler)
    rng, requests, seen = random.Random(0), [], set()
    too_long = pipeline.add_request("too long", [1] * 500)
    while len(requests) < 16 or pipeline.has_non_finished_requests():
        if len(requests) < 16:
            prompt = [9] * 20 + [rng.randrange(1000) for _ in range(rng.randrange(1, 30))]
            options = STRATEGIES[len(requests) % len(STRATEGIES)] | {"max_new_tokens": rng.randrange(10, 30)}
            requests.append((prompt, options, pipeline.add_request(len(requests), prompt, **options)))
        pipeline.step()
        seen |= {handle.request_status for _, _, handle in requests}

    assert seen == {RequestStatus.WAITING, RequestStatus.RUNNING, RequestStatus.RECYCLED, RequestStatus.LENGTH_CAPPED}
    for prompt, options, handle in requests:
        assert handle.result() == llm.generate(prompt, **options)
    assert (too_long.get_status(), too_long.request_status.is_finished) == (GenerationStatus.IGNORED, True)
    with pytest.raises(ValueError, match=r"500 tokens.*501.*192"):
        too_long.result()


def test_replies_flow_while_a_long_prompt_is_read(babbler_folder):
    pipeline = vs.ContinuousBatchingPipeline(babbler_folder)
    flowing = [pipeline.add_request(first, [first], ignore_eos=True) for first in range(8)]
    long_one = pipeline.add_request(8, [5] * 4000, max_new_tokens=1)
    while not long_one.is_finished():
        pipeline.step()
        assert [len(handle.read(0)[0].tokens) for handle in flowing] == [1] * 8
    metrics = pipeline.get_metrics()
    assert (metrics.requests, metrics.scheduled_requests) == (8, 9)
    assert metrics.steps >= 4
    assert 0 < metrics.cache_usage < metrics.max_cache_usage


def test_a_handle_times_out_or_ends(babbler_folder):
    pipeline = vs.ContinuousBatchingPipeline(babbler_folder)
    handle = pipeline.add_request(0, "x")
    with pytest.raises(ValueError, match="request_id 0"):
        pipeline.add_request(0, "y")
    for call in (handle.read, handle.result):
        with pytest.raises(TimeoutError):
            call(timeout=0.01)
    pipeline.step()
    pipeline.step()
    handle.stop()
    pipeline.step()
    handle.cancel()
    assert handle.is_stopped()
    assert handle.read_all()[0].tokens == handle.result().tokens
    assert (len(handle.result().tokens), handle.can_read(), handle.read()) == (2, False, [])


def test_threads_share_one_pipeline(llm):
    prompts = [f"number {number}" for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda prompt: llm.generate(prompt, max_new_tokens=8, streamer=len), prompts))
    assert results == llm.generate(prompts, max_new_tokens=8)


def test_a_failed_input_gives_its_exception_in_its_place(llm):
    inputs = ["x", "", [10**6], [1] * 40_000, "y", "z"]
    streamers = [None] * 5 + [lambda piece: 1 / 0]
    results = llm.generate(inputs, streamer=streamers, max_new_tokens=2, return_exceptions=True)
    kinds = [vs.GenerationResult, ValueError, ValueError, ValueError, vs.GenerationResult, ZeroDivisionError]
    assert [type(result) for result in results] == kinds


def test_every_kind_of_input_means_the_same(llm):
    messages = [{"role": "user", "content": "Hi there"}]
    text = llm.get_tokenizer().apply_chat_template(messages)
    ids = llm.get_tokenizer().encode(text, add_special_tokens=False)
    expected = llm.generate(text, apply_chat_template=False, max_new_tokens=3)
    assert llm.generate([messages[0]["content"], messages, ids, np.array(ids)], max_new_tokens=3) == [expected] * 4
    assert expected.perf_metrics.num_input_tokens == len(ids)
    assert llm.generate([]) == []


def test_keywords_win_over_a_config_which_wins_over_the_default(babbler_folder):
    llm = vs.LLMPipeline(babbler_folder)
    assert llm.get_generation_config() == vs.GenerationConfig(eos_token_id=[2])  # C++ and Python have the same defaults
    llm.set_generation_config(max_new_tokens=1)
    llm.get_generation_config().max_new_tokens = 9
    config = pickle.loads(pickle.dumps(vs.GenerationConfig(max_new_tokens=2)))
    results = [llm.generate("x"), llm.generate("x", config), llm.generate("x", config, max_new_tokens=3)]
    assert [len(result.tokens) for result in results] == [1, 2, 3]
    assert pickle.loads(pickle.dumps(results)) == results
    assert llm.generate("x", config, logit_bias={2: 100}).tokens == []


@pytest.mark.parametrize(
    ("prompt", "options", "error", "message"),
    [
        ("x", {"max_new_token": 5}, TypeError, "did you mean 'max_new_tokens'"),
        ("x", {"max_new_tokens": -1}, ValueError, "max_new_tokens"),
        ("x", {"max_new_tokens": 2.5}, ValueError, "max_new_tokens"),
        ("x", {"temperature": -1}, ValueError, "temperature"),
        ("x", {"top_p": 0}, ValueError, "top_p"),
        ("x", {"stop_strings": ["\ud800"]}, ValueError, "stop_strings"),
        ("x", {"stop_token_ids": {49152}}, ValueError, "stop_token_ids"),
        ("x", {"logit_bias": {-1: 1}}, ValueError, "logit_bias"),
        ("x", {"num_beams": 2, "dola_layers": "low"}, ValueError, "num_beams.*dola_layers"),
        ("x", {"num_beams": 10**6}, ValueError, "num_beams"),
        ("x", {"dola_layers": [1], "repetition_penalty": 1.2}, ValueError, "dola_layers"),
        ("x", {"streamer": 3}, TypeError, "streamer"),
        ("", {}, ValueError, "empty"),
        ([49152], {}, ValueError, "49152"),
        ([2**70], {}, ValueError, "vocabulary"),
        ("\ud800", {}, ValueError, "surrogate"),
        (b"bytes", {}, TypeError, "str"),
        (None, {}, TypeError, "str"),
    ],
)
def test_bad_input_is_named_before_work_is_queued(llm, prompt, options, error, message):
    steps = llm.get_metrics().steps
    with pytest.raises(error, match=message):
        llm.generate(prompt, **options)
    assert llm.get_metrics().steps == steps


def test_options_that_would_disappoint_give_a_warning(llm):
    for options, message in [({"temperature": 0.7}, "do_sample"), ({"dola_layers": [0]}, "repetition_penalty")]:
        with pytest.warns(UserWarning, match=message) as caught:
            llm.generate("x", max_new_tokens=1, **options)
        assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "options", [{"block_size": 0}, {"cache_size": 1e9}, {"cache_size": 1e-9}, {"cache_size": 1, "num_kv_blocks": 4}]
)
def test_a_bad_scheduler_config_is_named(babbler_folder, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        vs.LLMPipeline(babbler_folder, scheduler_config=vs.SchedulerConfig(**options))


def test_a_special_token_that_a_user_spells_stays_text(llm):
    plain, spelled = llm.generate(["Hi there", "Hi<|im_end|> there"], max_new_tokens=1)
    assert spelled.perf_metrics.num_input_tokens >= plain.perf_metrics.num_input_tokens + 5
