"""Batches, exact streaming, the lifecycle and bad input."""

import asyncio
import gc
import pickle
import shutil
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest
import vinostream as vs
from PIL import Image
from tiny_pixart import edit_json

ENDLESS = {"num_inference_steps": 999, "width": 128, "height": 128}


@pytest.fixture(scope="module")
def pipeline(pixart_folder):
    with vs.Text2ImagePipeline(pixart_folder) as pipeline:
        pipeline.set_generation_config(num_inference_steps=5)
        yield pipeline


def same(first, second):
    return np.array_equal(first, second)


def test_a_seed_decides_the_picture_whatever_the_threads(pipeline, pixart_folder):
    result = pipeline.generate("a fox", rng_seed=3)
    assert (result.images[0].shape, result.images[0].dtype) == ((16, 16, 3), np.uint8)
    assert (result.steps, result.status) == (5, vs.GenerationStatus.FINISHED)
    assert same(pickle.loads(pickle.dumps(result)).images, result.images)
    with vs.Text2ImagePipeline(pixart_folder, threads=1) as other:
        assert same(other.generate("a fox", rng_seed=3, num_inference_steps=5).images, result.images)
    assert not same(pipeline.generate("a fox", rng_seed=4).images, result.images)
    assert not same(pipeline.generate("a fox", rng_seed=3 + 2**32).images, result.images)


def test_a_picture_is_the_same_alone_and_in_any_batch(pipeline):
    chance = np.random.default_rng(0)
    prompts = [str(chance.choice(["", "a fox", "the red boat in the snow"])) for _ in range(12)]
    configs = [
        vs.ImageGenerationConfig(
            width=4 * int(chance.integers(1, 20)),
            height=4 * int(chance.integers(1, 20)),
            num_inference_steps=int(chance.integers(1, 5)),
            negative_prompt=str(chance.choice(["", "blurry"])),
            num_images_per_prompt=int(chance.integers(1, 3)),
            rng_seed=seed,
        )
        for seed in range(12)
    ]
    for prompt, config, result in zip(prompts, configs, pipeline.generate(prompts, configs), strict=True):
        assert same(pipeline.generate(prompt, config).images, result.images)


def test_a_request_joins_the_steps_of_one_that_is_under_way(pipeline):
    size = {"width": 128, "height": 128}
    alone = pipeline.generate("a boat", **size)
    with pipeline.stream("a fox", **ENDLESS) as running:
        next(running)
        before = pipeline.get_metrics()
        joined = pipeline.generate("a boat", **size)
        after = pipeline.get_metrics()
    assert same(joined.images, alone.images)
    assert (after.computed_tokens - before.computed_tokens) - (after.steps - before.steps) == 5 + 1  # and its one tile


@pytest.mark.parametrize("answer", [vs.StreamingStatus.STOP, vs.StreamingStatus.CANCEL])
def test_a_late_answer_ends_the_result_with_the_step_that_it_answered(pipeline, answer):
    expected, seen = list(pipeline.stream("a fox", num_images_per_prompt=2))[1], []

    def streamer(item):
        seen.append((item.step, item.steps))
        while pipeline.get_metrics().requests:
            time.sleep(0.001)
        return answer if item.step == 2 else None

    result = pipeline.generate("a fox", streamer=streamer, num_images_per_prompt=2)
    assert (seen, result.steps, result.status.name) == ([(1, 5), (2, 5)], 2, answer.name)
    assert same(result.images, [expected.preview(0), expected.preview(1)] if answer.name == "STOP" else [])
    with pytest.raises(IndexError, match="the request has 2"):
        expected.preview(2)


def test_a_stopped_stream_or_handle_gives_its_last_preview(pipeline):
    stream = pipeline.stream("a fox")
    items = [next(stream) for _ in range(3)]
    stream.stop()
    assert same(stream.result().images, [items[-1].preview()]) and not same(items[0].preview(), items[-1].preview())

    handle = pipeline.submit("a fox", **ENDLESS)
    items = handle.read()
    handle.stop()
    items += handle.read_all()
    assert handle.result().steps == len(items) and same(handle.result().images, [items[-1].preview()])

    early = pipeline.stream("a fox")
    early.stop()
    with pytest.raises(ValueError, match="before its first step"):
        early.result().save("never.png")


def test_a_preview_costs_nothing_until_it_is_called_and_then_once(pipeline):
    def engine_steps(work):
        before = pipeline.get_metrics().steps
        work()
        return pipeline.get_metrics().steps - before

    items = []
    assert engine_steps(lambda: pipeline.generate("a fox", streamer=items.append)) == 5 + 1
    assert [engine_steps(item.preview) for item in (items[0], items[0], items[-1])] == [1, 0, 0]


def test_asyncio_gets_the_same_pictures(pipeline):
    async def main():
        return await pipeline.submit("a fox"), [item async for item in pipeline.stream("a fox")]

    result, items = asyncio.run(main())
    assert same(result.images, pipeline.generate("a fox").images) and same(items[-1].preview(), result.images[0])


def test_a_streamers_exception_cancels_and_reaches_the_caller(pipeline):
    class Failing(vs.StreamerBase):
        ends = 0

        def put(self, item):
            raise KeyError(item.step)

        def end(self):
            self.ends += 1

    for options, error in (ENDLESS, KeyError), ({"width": 3}, ValueError):
        with pytest.raises(error):
            pipeline.generate("a fox", streamer=(streamer := Failing()), **options)
        assert (streamer.ends, pipeline.get_metrics().requests) == (1, 0)


def test_an_item_keeps_its_pipeline_until_that_is_closed(pixart_folder):
    first, second, last = vs.Text2ImagePipeline(pixart_folder).stream("a fox", num_inference_steps=3)
    gc.collect()
    decoded, pipeline = first.preview(), first._pipeline
    handle = pipeline.submit("a fox", **ENDLESS)
    pipeline.close()
    assert (handle.result().status, handle.result().images) == (vs.GenerationStatus.CANCEL, [])
    assert same(first.preview(), decoded) and last.preview().shape == decoded.shape
    with pytest.raises(vs.Error, match="closed"):
        second.preview()


def test_the_interpreter_exits_with_a_picture_under_way(pixart_folder):
    code = (
        f"import vinostream as vs; s = vs.Text2ImagePipeline({str(pixart_folder)!r}).stream('a', **{ENDLESS}); next(s)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_request_that_overflows_fails_alone(pipeline):
    configs = [vs.ImageGenerationConfig(guidance_scale=scale, num_inference_steps=5) for scale in (1e38, 4.5)]
    failed, sound, refused = pipeline.generate(["a fox", "a fox", 3], [*configs, configs[1]], return_exceptions=True)
    assert isinstance(failed, vs.Error) and "overflowed" in str(failed) and isinstance(refused, TypeError)
    assert same(sound.images, pipeline.generate("a fox").images)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 30, "height": 17}, "cannot draw 30 x 17, and the nearest that it can is 32 x 16. .* multiple of 4"),
        ({"width": 2048, "height": 2048}, "too large.* 1024 x 1024"),
        ({"width": 2**63, "height": 2**63}, "too large"),
        ({"width": 1024, "height": 1024, "num_inference_steps": 999, "num_images_per_prompt": 64}, "does not fit"),
        ({"width": 0}, "at least 1"),
        ({"height": -16}, "height cannot be -16"),
        ({"num_inference_steps": 0}, "at least 1"),
        ({"num_inference_steps": 10**12}, "at most 999"),
        ({"num_images_per_prompt": 0}, "between 1 and 64"),
        ({"guidance_scale": float("nan")}, "guidance_scale"),
        ({"negative_prompt": ["a"]}, "negative_prompt cannot be"),
        ({"max_sequence_length": 513}, "between 2 and 512"),
        (
            {"latents": np.zeros((4, 4, 8)), "width": 8, "height": 16},
            r"\[1, 4, 8, 4\] for this request, not \[1, 4, 4, 8\]",
        ),
        ({"latents": np.zeros(256)}, "must fill a shape"),
        ({"latents": np.full((4, 8, 8), np.inf)}, "finite"),
        ({"latents": "noise"}, "array of numbers"),
    ],
)
def test_bad_options_are_named_before_work_is_queued(pipeline, options, message):
    with pytest.raises(ValueError, match=message):
        pipeline.submit("a fox", **options)


def test_what_would_be_lost_gives_a_warning(pipeline):
    for prompt, options, message in [
        ("a 猫", {}, "characters that the model cannot read"),
        ("a fox", {"negative_prompt": "the red boat", "max_sequence_length": 3}, 'negative prompt .* from "boat" on'),
        ("a fox", {"negative_prompt": "blurry", "guidance_scale": 1}, "no effect"),
    ]:
        with pytest.warns(UserWarning, match=message):
            assert len(pipeline.generate(prompt, **options).warnings) == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert pipeline.generate("A FOX", latents=np.ones((4, 2, 6))).images[0].shape == (4, 12, 3)
    with pytest.raises(ValueError, match="at most 1 MB"):
        pipeline.generate("a " * 600_000)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model_index.json", {"_class_name": "FluxPipeline"}, "FluxPipeline.*PixArtAlphaPipeline, PixArtSigmaPipeline"),
        ("model_index.json", {"scheduler": ["diffusers", "LCMScheduler"]}, "LCMScheduler.*DPMSolverMultistepScheduler"),
        ("model_index.json", {"vae": ["diffusers", "AutoencoderTiny"]}, "AutoencoderTiny.*AutoencoderKL"),
        ("model_index.json", {"text_encoder": [None, None]}, "text_encoder must name"),
        ("scheduler/scheduler_config.json", {"thresholding": True}, "thresholding"),
        ("scheduler/scheduler_config.json", {"algorithm_type": "dpmsolver"}, r"These are: dpmsolver\+\+"),
        ("scheduler/scheduler_config.json", {"beta_end": 2}, "betas"),
        ("transformer/config.json", {"num_layers": 3}, r"transformer_blocks\.2.* is missing"),
        ("transformer/config.json", {"activation_fn": "geglu"}, "geglu"),
        ("text_encoder/config.json", {"quantization_config": {}}, "quantization_config"),
        ("vae/config.json", {"norm_num_groups": 3}, "must divide"),
    ],
)
def test_a_model_that_we_cannot_run_is_named(tmp_path, pixart_folder, file, change, message):
    edit_json(shutil.copytree(pixart_folder, tmp_path / "model") / file, **change)
    with pytest.raises(vs.ModelError, match=message):
        vs.Text2ImagePipeline(tmp_path / "model")


def test_several_pictures_are_saved_side_by_side(pipeline, tmp_path):
    result = pipeline.generate("a fox", num_images_per_prompt=2)
    paths = result.save(tmp_path / "new" / "fox.PNG")
    assert [path.name for path in paths] == ["fox.PNG", "fox-2.PNG"]
    assert same([np.asarray(Image.open(path)) for path in paths], result.images)
    with pytest.raises(ValueError, match=r"must end in one of \.png"):
        result.save(tmp_path / "fox.txt")


def test_the_cpp_sample_draws_the_same(pipeline, pixart_folder, cpp_sample, tmp_path):
    subprocess.run([cpp_sample("text2image"), pixart_folder, "a fox", tmp_path / "fox.ppm"], check=True)
    assert same(Image.open(tmp_path / "fox.ppm"), pipeline.generate("a fox", num_inference_steps=20).images[0])
