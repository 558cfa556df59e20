import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import vinostream as vs
from PIL import Image
from typer.testing import CliRunner
from vinostream import cli


def test_draw_saves_what_the_library_draws_and_shows_the_time_left(pixart_folder, tmp_path):
    flags = "--steps 3 --width 24 --seed 5 --negative-prompt blurry --guidance-scale 3 -n 2".split()  # noqa: SIM905
    done = CliRunner().invoke(
        cli.app, ["draw", "-", "-m", str(pixart_folder), "-o", f"{tmp_path}/a.png", *flags], "A fox\r\n"
    )
    assert done.stdout.split() == [f"{tmp_path}/a.png", f"{tmp_path}/a-2.png"]
    assert re.fullmatch(r"step 1/3, 0:\d\d:\d\d left\nstep 2/3, .* left\nstep 3/3, decoding\n", done.stderr)
    options = {"width": 24, "rng_seed": 5, "negative_prompt": "blurry", "guidance_scale": 3, "num_images_per_prompt": 2}
    expected = vs.Text2ImagePipeline(pixart_folder).generate("a fox", num_inference_steps=3, **options)
    assert np.array_equal([Image.open(path) for path in done.stdout.split()], expected.images)


def test_ctrl_c_saves_the_picture_so_far(pixart_folder, tmp_path):
    flags = ["-m", pixart_folder, "-o", tmp_path / "a.png", "--steps", "999", "--width", "192", "--height", "128"]
    with subprocess.Popen(
        [sys.executable, "-m", "vinostream", "draw", "a fox", *flags], stderr=subprocess.PIPE, text=True
    ) as child:
        assert child.stderr.readline().startswith("step 1/999")
        child.send_signal(signal.SIGINT)
        step = int(re.search(r"after step (\d+) of 999", child.stderr.read())[1])
    assert child.returncode == 130
    with vs.Text2ImagePipeline(pixart_folder).stream("a fox", num_inference_steps=999, width=192, height=128) as stream:
        expected = next(item for item in stream if item.step == step)
    assert np.array_equal(Image.open(tmp_path / "a.png"), expected.preview())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([" "], "the prompt is empty"), (["a", "-o", "a.txt"], "must end in"), (["a", "--width", "30"], "32 x 16")],
)
def test_a_usage_error_is_named(pixart_folder, arguments, message):
    done = CliRunner().invoke(cli.app, ["draw", *arguments, "-m", str(pixart_folder)])
    assert done.exit_code == 2 and message in done.stderr


def test_an_output_that_cannot_be_written_is_refused_before_the_model_is_loaded(tmp_path):
    (tmp_path / "file").touch()
    done = CliRunner().invoke(cli.app, ["draw", "a fox", "-m", "./missing", "-o", f"{tmp_path}/file/a.png"])
    assert isinstance(done.exception, NotADirectoryError)
