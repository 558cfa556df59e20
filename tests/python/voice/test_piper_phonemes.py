"""A Piper voice gets the ids that Piper would give it, or is refused."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import vinostream as vs

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture
def config(voice_file):
    return json.loads(voice_file.with_suffix(".onnx.json").read_bytes())


@pytest.fixture
def voice_with(voice_file, config, tmp_path):
    def write(**changes):
        (tmp_path / "v.onnx.json").write_text(json.dumps(config | changes))
        return tmp_path / "v.onnx"

    (tmp_path / "v.onnx").symlink_to(voice_file)
    return write


def ids_of(config, phonemes):
    return [id for each in ["^", *phonemes] for name in (each, "_") for id in config["phoneme_id_map"][name]] + [2]


def run(script, **variables):
    done = subprocess.run([sys.executable, *script], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_only_the_listed_clusters_are_one_phoneme(config, voice_with):
    config["phoneme_id_map"] |= {"aɪ": [161], "eɪ": [162]}
    for changes, phonemes in [({}, "mˈaɪ dˈeɪ."), ({"vowel_clusters": [["a", "ɪ"]]}, ["m", "ˈ", "aɪ", *" dˈeɪ."])]:
        with vs.Text2SpeechPipeline(voice_with(**changes)) as tts:
            assert tts.pronounce("Mai day.", pronunciations={"Mai": "/mˈaɪ/"})[0].ids == [ids_of(config, phonemes)]


def test_a_voice_may_take_letters_but_no_other_programs_phonemes(config, voice_with):
    with vs.Text2SpeechPipeline(voice_with(phoneme_type="text")) as tts:
        assert tts.pronounce("Good day.")[0].ids == [ids_of(config, "good day.")]
    with pytest.raises(vs.ModelError, match=r"pinyin.*pip install piper-tts"):
        vs.Text2SpeechPipeline(voice_with(phoneme_type="pinyin"))


WITHOUT_PIPER = """
import sys
sys.modules["piper"] = None
import vinostream as vs
print(vs.Text2SpeechPipeline(sys.argv[1]).pronounce("Die Brücke wurde")[0].phonemes)
for name in ("ar_JO-kareem-low", "zh_CN-huayan-medium"):
    try:
        vs.Text2SpeechPipeline(name)
    except vs.ModelError as error:
        print(error)
"""


def test_the_systems_espeak_gives_pipers_phonemes_or_a_refusal_before_any_download(voice_with):
    import ctypes

    (info := ctypes.CDLL("libespeak-ng.so.1").espeak_Info).restype = ctypes.c_char_p
    if not info(None).startswith(b"1.51"):
        pytest.skip("is about espeak-ng 1.51")
    voice = voice_with(espeak={"voice": "de"}, language={"code": "de_DE"})
    german, arabic, chinese = run(["-c", WITHOUT_PIPER, voice], HF_HUB_OFFLINE="1")
    assert german == "diː brˈʏkə vˌʊɐdə."
    assert (
        "vowels" in arabic and "1.52" in chinese and all("pip install piper-tts" in each for each in (arabic, chinese))
    )


def test_with_pipers_package_the_ids_are_its_own():
    if not (package := ROOT / "build" / "test" / "piper").is_dir():
        pytest.skip("needs piper-tts in a folder of its own: scripts/test puts it there")
    languages = ["ar", "cmn", "de", "en-us", "ko", "pt-br", "uk"]
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(package)]))
    lines = run([ROOT / "benchmarks" / "piper_phonemes.py", *languages], PYTHONPATH=path)
    assert lines == [f"{language}: the same" for language in languages]
