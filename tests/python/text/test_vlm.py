import copy
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import vinostream as vs
from PIL import Image, ImageDraw

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
GREEDY = {"max_new_tokens": 8, "ignore_eos": True}


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def encoded(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def user(*parts):
    content = [{"type": "text", "text": p} if isinstance(p, str) else {"type": "image", "image": p} for p in parts]
    return {"role": "user", "content": content}


def reference(folder, messages, new_tokens=8, **processor_options):
    """The prompt's ids, and the tokens and log-probabilities of transformers' greedy reply."""
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(folder, **processor_options)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    parts = [part for message in messages if isinstance(message["content"], list) for part in message["content"]]
    images = [Image.fromarray(part["image"]) for part in parts if part["type"] == "image"]
    text = processor.apply_chat_template(messages, add_generation_prompt=True)
    inputs = processor(text=text, images=images, return_tensors="pt")
    output = model.generate(**inputs, max_new_tokens=new_tokens, output_logits=True, return_dict_in_generate=True)
    log_probs = torch.cat(output.logits).log_softmax(-1).max(-1)
    return inputs["input_ids"][0].tolist(), log_probs.indices.tolist(), log_probs.values.tolist()


@pytest.fixture(scope="module")
def tiny_folder(download, tmp_path_factory):
    """A random SmolVLM with tiles of 32 pixels, 4 tokens each, and up to 3 x 3 of them."""
    import torch
    import transformers

    folder, published = tmp_path_factory.mktemp("vlm"), download(SMOLVLM)
    sizes = {"intermediate_size": 50, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.Idefics3Config(
        text_config={"model_type": "llama", "hidden_size": 40, "vocab_size": 49280, "pad_token_id": 2} | sizes,
        vision_config={"hidden_size": 24, "image_size": 32, "patch_size": 8} | sizes,
        image_token_id=49190,
        pad_token_id=2,
    )
    torch.manual_seed(0)
    model = transformers.Idefics3ForConditionalGeneration(config)
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.15 * torch.randn_like(weights)
    model.save_pretrained(folder)
    for name in ("tokenizer.json", "tokenizer_config.json", "chat_template.json", "generation_config.json"):
        shutil.copy(published / name, folder)
    scaled_down = {"size": {"longest_edge": 96}, "max_image_size": {"longest_edge": 32}, "image_mean": [0.4, 0.5, 0.6]}
    for name, fields in (("preprocessor_config.json", scaled_down), ("processor_config.json", {"image_seq_len": 4})):
        (folder / name).write_text(json.dumps(json.loads((published / name).read_text()) | fields))
    return folder


@pytest.fixture(scope="module")
def vlm(tiny_folder):
    with vs.VLMPipeline(tiny_folder, weights="f32", scheduler_config=vs.SchedulerConfig(block_size=4)) as pipeline:
        yield pipeline


def assert_matches(result, expected, tolerance=1e-4):
    prompt, tokens, log_probs = expected
    assert result.perf_metrics.num_input_tokens == len(prompt)
    assert result.tokens == tokens
    assert result.log_probs == pytest.approx(log_probs, abs=tolerance)


@pytest.mark.parametrize("size", [(96, 96), (33, 100), (211, 140), (5, 7), (2, 300)])
def test_tiles_and_tokens_are_those_of_transformers(vlm, tiny_folder, size):
    picture = noise(*size)
    expected = reference(tiny_folder, [user(picture, "What is it?")])
    assert_matches(vlm.generate("What is it?", images=[picture], **GREEDY), expected)
    assert_matches(vlm.generate(expected[0], images=[picture], **GREEDY), expected)


@pytest.mark.parametrize(
    "fields", [{"do_image_splitting": False, "resample": 3}, {"do_resize": False, "resample": 2, "do_normalize": False}]
)
def test_the_processors_settings_count(tiny_folder, tmp_path, fields):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    file = folder / "preprocessor_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))
    messages = [user(noise(40, 70), "What is it?")]
    with vs.VLMPipeline(folder, weights="f32", kernels="openvino") as pipeline:
        assert_matches(pipeline.generate(messages, **GREEDY), reference(folder, messages))


def test_smolvlm2_is_the_same_network(tiny_folder, tmp_path):
    import transformers

    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | {"model_type": "smolvlm"}
    config["vision_config"]["model_type"] = "smolvlm_vision"
    (folder / "config.json").write_text(json.dumps(config))
    assert isinstance(transformers.AutoConfig.from_pretrained(folder), transformers.SmolVLMConfig)
    messages = [user(noise(40, 70), "What is it?")]
    with vs.VLMPipeline(folder, weights="f32") as pipeline:
        assert_matches(pipeline.generate(messages, **GREEDY), reference(folder, messages))


def test_several_pictures_however_they_are_placed(vlm, tiny_folder):
    a, b = noise(50, 90, 1), noise(90, 20, 2)
    messages = [user("Compare ", a, " with ", b)]
    expected = reference(tiny_folder, messages)
    open_places = [user("Compare ", None, " with ", None)]
    assert_matches(vlm.generate(messages, **GREEDY), expected)
    assert_matches(vlm.generate(open_places, images=[a, b], **GREEDY), expected)
    assert_matches(vlm.generate("Compare <image> with <image>", images=[a, b], **GREEDY), expected)


def test_the_prefix_cache_tells_pictures_apart(vlm, tiny_folder):
    picture = noise(64, 64, 3)
    other = picture.copy()
    other[-8:, -8:] = 0
    first, again, changed = (vlm.generate("Hi", images=p, **GREEDY) for p in (picture, picture.copy(), other))
    assert again.perf_metrics.num_cached_tokens > first.perf_metrics.num_input_tokens - 5
    assert changed.perf_metrics.num_cached_tokens <= 8
    assert_matches(changed, reference(tiny_folder, [user(other, "Hi")]))


def test_a_batch_gives_what_each_gets_alone(tiny_folder):
    pictures = [[noise(40, 90, 4)], [], [noise(70, 70, 5), noise(9, 9, 6)]]
    small = vs.SchedulerConfig(enable_prefix_caching=False, max_num_batched_tokens=7)
    with vs.VLMPipeline(tiny_folder) as alone, vs.VLMPipeline(tiny_folder, scheduler_config=small) as together:
        expected = [alone.generate("Hi", images=each, **GREEDY).log_probs for each in pictures]
        assert [r.log_probs for r in together.generate(["Hi"] * 3, images=pictures, **GREEDY)] == expected


def test_chat_with_stop_and_cancel_encodes_a_picture_once(tiny_folder):
    picture = noise(64, 96, 7)
    no_cache = vs.SchedulerConfig(enable_prefix_caching=False)
    with vs.VLMPipeline(tiny_folder, weights="f32", scheduler_config=no_cache) as pipeline:
        chat = pipeline.chat()
        chat.generate("First", images=[noise(9, 9, 8)], streamer=lambda piece: vs.StreamingStatus.CANCEL, **GREEDY)
        assert chat.history == []
        stopped = chat.generate("Look", images=[picture], streamer=lambda piece: vs.StreamingStatus.STOP, **GREEDY)
        assert copy.deepcopy(chat.history)[1] == {"role": "assistant", "content": stopped.text}
        tiles = pipeline.describe()["encoded_tiles"]
        reply = chat.generate("And now?", **GREEDY)
        pipeline.generate("As a server gets it", images=[encoded(Image.fromarray(picture), "PNG")], **GREEDY)
        assert pipeline.describe()["encoded_tiles"] == tiles == 10 + 7
    assert_matches(reply, reference(tiny_folder, [user(picture, "Look"), chat.history[1], user("And now?")]))


def test_a_step_encodes_one_tile(vlm):
    steps = vlm.get_metrics().steps
    vlm.generate("Hi", images=[noise(96, 96, 9)], max_new_tokens=1)
    assert vlm.get_metrics().steps - steps == 10


@pytest.fixture(scope="module")
def red_circle():
    image = Image.new("RGB", (400, 300), "white")
    ImageDraw.Draw(image).ellipse((100, 50, 300, 250), fill="red")
    return image


def test_published_smolvlm(download, red_circle):
    messages = [user(np.asarray(red_circle), "What shape and colour is this?")]
    expected = reference(download(SMOLVLM), messages, 4, size={"longest_edge": 512})
    with vs.VLMPipeline(SMOLVLM, weights="f32", longest_edge=512) as pipeline:
        assert_matches(pipeline.generate(messages, max_new_tokens=4), expected, tolerance=2e-3)
    with vs.VLMPipeline(SMOLVLM, longest_edge=512) as pipeline:
        # One question at a time: after naming the shape, even f32 is about as likely to stop as to go on.
        for question, answer in ("What shape is this?", "circle"), ("What colour is this shape?", "red"):
            assert answer in pipeline.generate(question, images=red_circle, max_new_tokens=16).text.lower()


@pytest.mark.parametrize("language", ["python", "cpp"])
def test_visual_chat_sample(language, tiny_folder, red_circle, tmp_path, cpp_sample, vlm):
    script = Path(__file__).parents[3] / "samples" / "python" / "visual_chat.py"
    command = [sys.executable, script] if language == "python" else [cpp_sample("visual_chat")]
    red_circle.save(tmp_path / "a.ppm")
    turns = "/cancel Forget this\n/stop What is it?\n/stop Sure?\n"
    done = subprocess.run([*command, tiny_folder, tmp_path / "a.ppm"], input=turns, capture_output=True, text=True)
    with vs.VLMPipeline(tiny_folder) as pipeline:
        reply = "".join(list(pipeline.stream("What is it?", images=red_circle, **GREEDY))[:5])
    assert f"\n[0 messages]\n{reply}\n[2 messages]\n" in done.stdout, done.stderr
    assert done.stdout.endswith("[4 messages]\n")


def test_the_command_line(tiny_folder, red_circle, tmp_path):
    from typer.testing import CliRunner
    from vinostream.cli import app

    red_circle.save(tmp_path / "a.png")
    options = ["-m", str(tiny_folder), "--image", str(tmp_path / "a.png"), "--max-new-tokens", "4"]
    with vs.VLMPipeline(tiny_folder) as pipeline:
        chat = pipeline.chat()
        first = chat.generate("Hi", images=red_circle, max_new_tokens=4).text
        second = chat.generate("More", max_new_tokens=4).text
    assert CliRunner().invoke(app, ["generate", "Hi", *options]).stdout == f"{first}\n"
    assert CliRunner().invoke(app, ["chat", *options], "Hi\nMore\n").stdout == f"{first}\n{second}\n"


def test_misuse(vlm, tiny_folder, smollm_folder):
    picture = noise(8, 8)
    with pytest.raises(ValueError, match="places for 2 pictures, but images has 1"):
        vlm.generate("<image><image>", images=[picture])
    with pytest.raises(ValueError, match="lacks the image tokens"):
        vlm.generate([1, 2, 3], images=[picture])
    with pytest.raises(ValueError, match="a part of a message"):
        vlm.generate([{"role": "user", "content": [{"type": "audio"}]}])
    with pytest.raises(ValueError, match="for 3 inputs, images must have an entry for each"):
        vlm.generate(["a", "b", "c"], images=[picture, picture])
    with pytest.raises(ValueError, match="first 52 pictures need 2080 tokens, but the context has 2048"):
        vlm.generate("Hi", images=[picture] * 1000)
    with pytest.raises(TypeError, match="images"):
        vlm.generate("Hi", imags=[picture])
    with pytest.raises(ValueError, match="longest_edge"):
        vs.VLMPipeline(tiny_folder, longest_edge=-1)
    with pytest.raises(vs.ModelError, match="load it with VLMPipeline"):
        vs.LLMPipeline(tiny_folder)
    with pytest.raises(vs.ModelError, match="supports only idefics3"):
        vs.VLMPipeline(smollm_folder)
    chat = vlm.chat()
    chat.generate("Hi", images=picture, max_new_tokens=1)
    with pytest.raises(ValueError, match="another pipeline"), vs.VLMPipeline(tiny_folder) as other:
        other.generate(chat.history[:1])
    good, bad = vlm.generate(["a", "b"], images=[picture, b"no"], max_new_tokens=1, return_exceptions=True)
    assert good.status is vs.GenerationStatus.FINISHED
    assert isinstance(bad, vs.ImageError)
