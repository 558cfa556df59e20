import asyncio
import gc
import random
import re
import subprocess
import sys
import textwrap
import threading
import weakref
from pathlib import Path

import pytest
import vinostream as vs
from babbler import ENDLESS, Recorder, wait_until
from serving import eventually
from vinostream import GenerationStatus, StreamingStatus

SHORT = {"max_new_tokens": 12}


@pytest.fixture(scope="module")
def llm(babbler_folder):
    with vs.LLMPipeline(babbler_folder) as pipeline:
        yield pipeline


def wait_until_idle(llm):
    wait_until(lambda: (metrics := llm.get_metrics()).requests == metrics.used_blocks == 0)


def test_pieces_join_to_the_text_whatever_the_bytes_and_stop_strings(llm):
    tokenizer = llm.get_tokenizer()
    alphabet = {
        token for text in ("🙂", "é", "日本語", "a", "b", "ab", "\n", "User", ":") for token in tokenizer.encode(text)
    }
    for seed in range(30):
        stops = random.Random(seed).sample(["\nUser", "ab:", "ba", "bab", "é\n", ":a"], seed % 3)
        options = {"do_sample": True, "temperature": 5, "rng_seed": seed, "logit_bias": dict.fromkeys(alphabet, 500)}
        options |= {"max_new_tokens": 25, "stop_strings": stops}
        pieces, recorder = [], Recorder()
        results = llm.generate(["x", "x"], streamer=[pieces.append, recorder], **options)

        assert results[0] == results[1]
        assert pieces == list(llm.stream("x", **options))
        assert "".join(pieces) == results[0].text
        assert recorder.tokens == results[0].tokens
        decoded = tokenizer.decode(recorder.tokens)
        assert (
            results[0].text == decoded[: min((decoded.index(stop) for stop in stops if stop in decoded), default=None)]
        )


@pytest.mark.parametrize("answer", [True, StreamingStatus.STOP, StreamingStatus.CANCEL])
def test_a_late_answer_ends_the_result_and_the_turn(llm, answer):
    chat, pieces = llm.chat("Be brief."), []

    def slow(piece):
        wait_until_idle(llm)
        pieces.append(piece)
        return answer if len(pieces) == 5 else None

    result = chat.generate("Hello", streamer=slow, **SHORT)
    assert len(pieces) == 5
    assert result.text == "".join(pieces) == llm.get_tokenizer().decode(result.tokens)
    if answer is StreamingStatus.CANCEL:
        assert result.status is GenerationStatus.CANCEL
        assert chat.generate("Bye", **SHORT) == llm.chat("Be brief.").generate("Bye", **SHORT)
    else:
        assert result.status is GenerationStatus.STOP
        assert [message["content"] for message in chat.history] == ["Be brief.", "Hello", result.text]
        assert chat.generate("Bye", **SHORT).perf_metrics.num_cached_tokens >= 16


@pytest.mark.parametrize("answer", [None, False, 1, 2, "stop", GenerationStatus.STOP, StreamingStatus.RUNNING])
def test_answers_are_matched_by_type(llm, answer):
    assert len(llm.generate("x", streamer=lambda piece: answer, **SHORT).tokens) == 12


def test_a_streamer_keeps_its_thread_locals(llm):
    local, seen = threading.local(), []
    llm.generate("x", streamer=lambda piece: seen.append(vars(local).setdefault("first", len(seen))), **SHORT)
    assert set(seen) == {0}


def test_write_and_chunk_streamers_still_work(llm):
    class Writer(vs.StreamerBase):
        def write(self, token):
            return StreamingStatus.STOP

    class Chunked(Recorder, vs.ChunkStreamerBase):
        def put_chunk(self, tokens):
            self.deliveries.append(tuple(tokens))

    writer = Writer()
    assert len(llm.generate("x", streamer=writer, **SHORT).tokens) == 1
    assert writer.get_streaming_status() is StreamingStatus.STOP
    with pytest.deprecated_call():
        wrapper = vs.ThreadedStreamerWrapper(chunked := Chunked())
    wrapper.start()
    wrapper.put(1)
    wrapper.put([2, 3])
    wrapper.end()
    assert (chunked.deliveries, chunked.ends, wrapper.get_status()) == ([1, (2, 3)], 1, StreamingStatus.RUNNING)
    with pytest.deprecated_call():
        assert GenerationStatus.DROPPED_BY_HANDLE is GenerationStatus.STOP


def test_a_text_streamer_works_alone_and_again_and_is_collected(llm):
    class Collector(vs.TextStreamer):
        def __init__(self, tokenizer):
            super().__init__(tokenizer, self.take)
            self.text = ""

        def take(self, piece):
            self.text += piece

    streamer = Collector(llm.get_tokenizer())
    first, *rest = llm.get_tokenizer().encode("🙂 日本語")
    streamer.put(first)
    streamer.put(rest)
    streamer.end()
    whole = llm.generate("x", **SHORT).text
    result = llm.generate("x", streamer=streamer, stop_strings=whole[2:9], **SHORT)
    assert streamer.text == "🙂 日本語" + result.text == "🙂 日本語" + whole[:2]
    streamer = weakref.ref(streamer)
    gc.collect()
    assert streamer() is None


@pytest.mark.parametrize("where", ["callable", "put", "end"])
@pytest.mark.parametrize("error", [OSError("disk full"), KeyboardInterrupt()])
def test_a_streamers_exception_reaches_the_caller(llm, where, error):
    def fail(*arguments):
        raise error

    class FailsInEnd(Recorder):
        def end(self):
            super().end()
            fail()

    streamer = {"callable": fail, "put": Recorder(fail), "end": FailsInEnd(lambda count: True)}[where]
    chat = llm.chat()
    with pytest.raises(type(error)) as caught:
        chat.generate("x", streamer=streamer, **ENDLESS)
    assert caught.value is error
    assert getattr(streamer, "ends", 1) == 1
    assert llm.get_metrics().requests == 0
    assert chat.history == []
    assert chat.generate("x", **SHORT).status is GenerationStatus.FINISHED


def test_a_streamers_exception_does_not_wait_for_the_rest_of_its_batch(llm):
    first = Recorder()
    with pytest.raises(ZeroDivisionError):
        llm.generate(["x", "y"], streamer=[first, lambda piece: 1 / 0], **ENDLESS)
    assert len(first.tokens) < ENDLESS["max_new_tokens"]
    assert (first.ends, llm.get_metrics().requests) == (1, 0)


def test_a_streamer_is_ended_when_its_call_is_refused(llm):
    streamer = Recorder()
    calls = [("x", {"top_p": 0}), ("", {}), ([1] * 40_000, {}), (["a", "b"], {})]
    calls.append(("x", {"do_sample": True, "num_return_sequences": 2}))
    for count, (prompt, options) in enumerate(calls, 1):
        with pytest.raises(ValueError):
            llm.generate(prompt, streamer=streamer, **options)
        assert streamer.ends == count


def test_an_async_streamer_points_to_stream(llm):
    async def callback(piece):
        pass

    for streamer in (callback, lambda piece: callback(piece)):
        with pytest.raises(TypeError, match=r"\.stream\("):
            llm.generate("x", streamer=streamer, **SHORT)


def test_a_streamer_may_call_and_close_its_pipeline(babbler_folder):
    llm, inner = vs.LLMPipeline(babbler_folder), []
    llm.generate("x", streamer=lambda piece: inner.append(llm.generate("y", **SHORT)), max_new_tokens=2)
    assert inner == [llm.generate("y", **SHORT)] * 2
    recorder = Recorder(lambda count: llm.close())
    result = llm.generate("x", streamer=recorder, **ENDLESS)
    assert (result.status, result.tokens, recorder.ends) == (GenerationStatus.CANCEL, recorder.tokens, 1)
    with pytest.raises(vs.Error, match="closed"):
        llm.generate("x")


def test_a_stream_keeps_what_it_yielded(llm):
    chat = llm.chat()
    stream = chat.stream("x", **SHORT)
    wait_until_idle(llm)
    first, second = next(stream), next(stream)
    with pytest.raises(vs.Error, match="still open"):
        chat.generate("too early")
    stream.stop()
    assert list(stream) == []
    assert (stream.result().text, stream.result().status) == (first + second, GenerationStatus.STOP)
    assert chat.history[-1]["content"] == first + second
    chat.keep(first)
    assert chat.history[-1] == {"role": "assistant", "content": first}
    with pytest.raises(ValueError, match="not the start"):
        chat.keep(first + second)


def test_dropping_a_stream_or_a_handle_cancels(llm, babbler_folder):
    chat = llm.chat()
    for _ in chat.stream("x", **ENDLESS):
        break
    llm.submit("x", **ENDLESS).read()
    assert (llm.get_metrics().requests, chat.history) == (0, [])
    assert list(vs.LLMPipeline(babbler_folder).stream("x", **SHORT)) == list(llm.stream("x", **SHORT))


def test_start_chat_keeps_its_history_when_a_turn_is_too_long(llm):
    chat = llm.chat("s")
    expected = [chat.generate(text, **SHORT) for text in ("one", "two")]
    llm.start_chat("s")
    try:
        assert "".join(llm.stream("one", **SHORT)) == expected[0].text
        with pytest.raises(ValueError, match="context holds 32768"):
            llm.generate("word " * 40_000)
        assert llm.generate("two", **SHORT) == expected[1]
    finally:
        llm.finish_chat()


def test_asyncio_gets_the_same_replies(llm):
    async def main():
        handle = llm.submit("x", **SHORT)
        read = "".join([outputs[0].text async for outputs in handle])
        streamed = "".join([piece async for piece in llm.stream("x", **SHORT)])
        results = await asyncio.gather(handle, *(llm.submit("x", **SHORT) for _ in range(20)))
        return {read, streamed, *(result.text for result in results)}

    for _ in range(2):  # a second loop too
        assert asyncio.run(main()) == {llm.generate("x", **SHORT).text}


@pytest.mark.parametrize("where", ["await", "anext", "loop body"])
def test_cancelling_a_task_cancels_its_request(babbler_folder, where):
    pipeline = vs.ContinuousBatchingPipeline(babbler_folder)
    source = (pipeline.submit if where == "await" else pipeline.stream)("x", **ENDLESS)
    pipeline.step()

    async def consume():
        if where == "await":
            await source
        async for _ in source:
            if where == "loop body":
                await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(consume())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    pipeline.step()
    assert source.result().status is GenerationStatus.CANCEL
    assert pipeline.get_metrics().used_blocks == 0


def test_another_thread_may_stop_a_stream_that_waits(babbler_folder):
    stream = vs.ContinuousBatchingPipeline(babbler_folder).stream("x")
    threading.Timer(0.05, stream.stop).start()
    assert list(stream) == []
    assert stream.result().status is GenerationStatus.STOP


def run_script(folder, body):
    head = f"""
        import os, signal, sys, threading, time
        import vinostream as vs
        folder = {str(folder)!r}
        llm = vs.LLMPipeline(folder)
        endless = {ENDLESS}
    """
    script = textwrap.dedent(head) + textwrap.dedent(body)
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_interpreter_exits_with_requests_open(babbler_folder):
    run_script(
        babbler_folder,
        """
        stuck, printing = threading.Event(), threading.Event()
        def stick(piece):
            stuck.set()
            time.sleep(1000)
        def say(piece):
            print(piece, flush=True)
            printing.set()
        def for_ever(call):
            def loop():
                while True:
                    call()
            threading.Thread(target=loop, daemon=True).start()
        for_ever(lambda: llm.generate("x", streamer=stick, **endless))
        for_ever(lambda: llm.generate("x", streamer=say, **endless))
        for_ever(lambda: llm.generate("x", streamer=lambda piece: None, max_new_tokens=1))
        for_ever(lambda: list(llm.stream("x", **endless)))
        for_ever(lambda other=vs.ContinuousBatchingPipeline(folder): other.generate("x", **endless))
        stream, handle = llm.chat().stream("x", **endless), llm.submit("x", **endless)
        wrapper = vs.ThreadedStreamerWrapper(vs.TextStreamer(llm.get_tokenizer(), len))
        wrapper.start()
        next(stream), stuck.wait(), printing.wait()
        """,
    )


def test_ctrl_c_cancels_in_prefill_in_decoding_and_in_read(babbler_folder):
    run_script(
        babbler_folder,
        """
        idle = vs.ContinuousBatchingPipeline(folder)
        chunked = vs.LLMPipeline(folder, scheduler_config=vs.SchedulerConfig(max_num_batched_tokens=1))
        class Streamer(vs.StreamerBase):
            tokens = ends = 0
            def put(self, token): self.tokens += 1
            def end(self): self.ends += 1
        prefilling, decoding, handle = Streamer(), Streamer(), idle.add_request(0, "x")

        for pipeline, call in [
            (chunked, lambda: chunked.generate([5] * 30_000, streamer=prefilling)),
            (llm, lambda: llm.generate("x", streamer=decoding, **endless)),
            (llm, lambda: llm.stream("x", **endless).result()),
            (idle, handle.read),
        ]:
            def interrupt():
                while not pipeline.get_metrics().requests:
                    time.sleep(0.001)
                time.sleep(0.1)
                os.kill(os.getpid(), signal.SIGINT)
            try:
                threading.Thread(target=interrupt).start()
                call()
                sys.exit("not interrupted")
            except KeyboardInterrupt:
                assert pipeline.get_metrics().requests == 0
            assert pipeline.generate([1], max_new_tokens=2).tokens
        assert (prefilling.tokens, prefilling.ends, decoding.ends) == (0, 1, 1) and handle.is_cancelled()
        """,
    )


def test_a_forked_child_gets_a_clear_error(babbler_folder):
    output = run_script(
        babbler_folder,
        """
        expected = llm.generate("x", max_new_tokens=3)
        handle, stream = llm.submit("x", **endless), llm.stream("x", **endless)
        if os.fork() == 0:
            signal.alarm(100)
            load = lambda: vs.LLMPipeline(folder)
            for call in (lambda: llm.generate("x"), handle.read, handle.result, lambda: next(stream), load):
                try:
                    call()
                except vs.Error as error:
                    print("fork" in str(error))
            del handle, stream
            llm.close()
            sys.exit()
        assert os.wait()[1] == 0
        assert llm.generate("x", max_new_tokens=3) == expected
        """,
    )
    assert output.split() == ["True"] * 5


def test_an_idle_pipeline_gives_back_the_cache_of_its_busiest_moment(smollm_folder):
    def megabytes():
        return int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000

    llm = vs.LLMPipeline(smollm_folder, scheduler_config=vs.SchedulerConfig(enable_prefix_caching=False))
    prompts, readings = [[100 + i] * 120 for i in range(16)], []  # 44 MB of keys and values
    handles = [llm.submit(prompt, max_new_tokens=16, ignore_eos=True) for prompt in prompts]
    for handle in handles:
        tokens = handle.result().tokens
        readings.append(megabytes())
    eventually(lambda: megabytes() < max(readings) - 20)
    assert llm.generate(prompts[-1], max_new_tokens=16, ignore_eos=True).tokens == tokens
