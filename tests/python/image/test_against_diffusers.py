"""At f32, tiny random pipelines draw what diffusers draws."""

import warnings

import diffusers
import numpy as np
import pytest
import torch
import vinostream as vs
from tiny_pixart import edit_json, reference_images, tiny_pipeline, write_pixart

PROMPT = "  A red Fox in the snow, and a boat.\n"


def distance(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    assert np.std(theirs) > 10, "a flat picture would prove nothing"
    return np.abs(np.array(ours, float) - theirs).max()


@pytest.fixture(scope="module")
def reference():
    return tiny_pipeline()


@pytest.fixture(scope="module")
def exact(pixart_folder):
    with vs.Text2ImagePipeline(pixart_folder, weights="f32") as pipeline:
        yield pipeline


@pytest.mark.filterwarnings("ignore:the model was trained at")
@pytest.mark.parametrize(
    ("variant", "model"),
    [
        ("Alpha", {}),
        ("Alpha", {"sample_size": 128}),  # which is told the picture's size
        ("Sigma", {"sample_size": 128, "use_additional_conditions": False, "interpolation_scale": 0.5}),
        (
            "Sigma",
            {
                "caption_channels": None,
                "cross_attention_dim": 40,
                "out_channels": 4,
                "text": {"feed_forward_proj": "relu"},
            },
        ),
    ],
)
def test_both_variants_match_at_sizes_that_are_not_square(tmp_path, variant, model):
    reference = write_pixart(tmp_path, variant, **model)
    with vs.Text2ImagePipeline(tmp_path, weights="f32") as pipeline:
        for width, height in (24, 8), (16, 72):
            latents = np.random.default_rng(width).standard_normal((1, 4, height // 2, width // 2), np.float32)
            options = {"width": width, "height": height, "latents": latents, "num_inference_steps": 4}
            assert (
                distance(pipeline.generate(PROMPT, **options).images, reference_images(reference, PROMPT, **options))
                <= 1
            )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rng_seed": 7, "num_images_per_prompt": 3, "num_inference_steps": 3},
        {"negative_prompt": "Blurry boat", "guidance_scale": 7, "num_inference_steps": 3},
        {"guidance_scale": 1, "num_inference_steps": 2},
    ],
)
def test_a_seed_and_the_options_mean_what_they_do_in_diffusers(exact, reference, options):
    assert distance(exact.generate(PROMPT, **options).images, reference_images(reference, PROMPT, **options)) <= 1


def test_the_comparison_would_notice_a_wrong_prompt(exact, reference):
    assert distance(exact.generate("a red fox in the snow").images, reference_images(reference, PROMPT)) > 10


@pytest.mark.parametrize(("variant", "limit"), [("Alpha", 120), ("Sigma", 300)])
def test_a_long_prompt_is_cut_as_in_diffusers_with_a_warning(tmp_path, variant, limit):
    reference, fits = (
        write_pixart(tmp_path, variant),
        "a red fox " * 39 + "the snow " + "a red fox " * (limit // 3 - 40),
    )
    with vs.Text2ImagePipeline(tmp_path, weights="f32") as pipeline:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            whole = pipeline.generate(fits, num_inference_steps=2)
        with pytest.warns(UserWarning, match=f'has {limit + 2} tokens and is cut to {limit}: .* "blurry boat" on'):
            cut = pipeline.generate(fits + "blurry boat", num_inference_steps=2)
    assert (len(whole.warnings), len(cut.warnings), cut.perf_metrics.num_input_tokens) == (0, 1, limit)
    assert distance(cut.images, reference_images(reference, fits + "blurry boat", num_inference_steps=2)) <= 1


@pytest.mark.parametrize(
    ("steps", "settings"),
    [
        (5, {"solver_order": 1, "beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012}),
        (6, {"solver_order": 3, "timestep_spacing": "trailing", "prediction_type": "v_prediction"}),
        (
            15,
            {"solver_type": "heun", "timestep_spacing": "leading", "steps_offset": 1, "final_sigmas_type": "sigma_min"},
        ),
        (5, {"use_karras_sigmas": True, "prediction_type": "sample"}),
        (5, {"use_lu_lambdas": True, "algorithm_type": "sde-dpmsolver++"}),
        (6, {"use_exponential_sigmas": True, "algorithm_type": "sde-dpmsolver++", "solver_order": 3}),
        (5, {"beta_schedule": "squaredcos_cap_v2", "lambda_min_clipped": -5.1}),
    ],
)
def test_the_solver_follows_its_config(tmp_path, steps, settings):
    reference = write_pixart(tmp_path, scheduler=settings)
    with vs.Text2ImagePipeline(tmp_path, weights="f32") as pipeline:
        ours = pipeline.generate(PROMPT, num_inference_steps=steps).images
    assert distance(ours, reference_images(reference, PROMPT, num_inference_steps=steps)) <= 1


def test_a_preview_is_the_models_estimate_of_the_clean_picture(exact, reference, monkeypatch):
    estimates, convert = [], reference.scheduler.convert_model_output
    monkeypatch.setattr(
        reference.scheduler, "convert_model_output", lambda *a, **k: estimates.append(convert(*a, **k)) or estimates[-1]
    )
    reference_images(reference, PROMPT, num_inference_steps=4)
    decoded = reference.vae.decode(torch.cat(estimates) / reference.vae.config.scaling_factor).sample
    theirs = (reference.image_processor.postprocess(decoded, "np") * 255).round()
    assert distance([item.preview() for item in exact.stream(PROMPT, num_inference_steps=4)], theirs) <= 1


def test_the_published_layout_loads(tmp_path, exact, reference):
    """Shards, and the names of the release of diffusers that the first PixArt was saved with."""
    reference.save_pretrained(tmp_path, max_shard_size="30KB")
    assert all(len(list((tmp_path / part).glob("*.safetensors"))) > 1 for part in ("text_encoder", "transformer"))
    edit_json(tmp_path / "model_index.json", transformer=["diffusers", "Transformer2DModel"])
    assert (
        "-Infinity"
        in (tmp_path / "scheduler" / diffusers.schedulers.scheduling_utils.SCHEDULER_CONFIG_NAME).read_text()
    )
    with vs.Text2ImagePipeline(tmp_path, weights="f32") as pipeline:
        assert np.array_equal(pipeline.generate(PROMPT).images, exact.generate(PROMPT).images)


@pytest.mark.parametrize(
    "loading", [{"weights": "f32", "kernels": "openvino"}, {}, {"kernels": "openvino"}, {"weights": "int4"}]
)
def test_other_precisions_and_stock_ops_stay_close(pixart_folder, exact, loading):
    with vs.Text2ImagePipeline(pixart_folder, **loading) as pipeline:
        error = np.abs(np.array(pipeline.generate(PROMPT).images, float) - exact.generate(PROMPT).images)
    assert error.max() <= 1 if loading.get("weights") == "f32" else error.mean() < 4
