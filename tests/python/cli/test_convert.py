"""`vinostream convert`, and the output options that it shares with `transcribe`."""

from pathlib import Path

import pytest
from subtitles import spoken
from typer.testing import CliRunner
from vinostream.cli import app

TALK = spoken("When the storm had passed at last, the boats went out again")


@pytest.fixture(autouse=True)
def in_a_folder_with_a_transcript(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TALK.save("talk.json")


def convert(arguments, **options):
    result = CliRunner().invoke(app, ["convert", *arguments.split()], catch_exceptions=False, **options)
    return result.exit_code, result.output


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def test_it_prints_the_format_with_the_options():
    assert convert("talk.json") == (0, TALK.render("txt"))
    assert convert("- -f md", input=TALK.render("json")) == (0, TALK.render("md"))
    flags = "--max-line-width 20 --max-lines 1 --min-duration 1.5 --max-duration 2 --max-cps 5"
    expected = TALK.render("srt", max_line_width=20, max_lines=1, min_duration=1.5, max_duration=2, max_cps=5)
    assert convert(f"talk.json -f srt {flags}") == (0, expected) and expected != TALK.render("srt")


def test_an_output_with_a_formats_suffix_is_that_file():
    assert convert("talk.json -o new/film.VTT") == (0, "")
    assert Path("new/film.VTT").read_text() == TALK.render("vtt")
    status, said = convert("talk.json -o new/film.VTT --max-lines 1")
    assert status == 0 and "--overwrite" in said and Path("new/film.VTT").read_text() == TALK.render("vtt")
    convert("talk.json -o new/film.VTT --max-lines 1 --overwrite")
    assert Path("new/film.VTT").read_text() == TALK.render("vtt", max_lines=1)


def test_subtitles_come_back_in_and_an_unknown_suffix_is_no_folder():
    assert convert("talk.json -o talk.ass --fps 25 --min-gap 0.08") == (0, "")
    assert Path("talk.ass").read_text() == TALK.render("ass", fps=25, min_gap=0.08)
    assert convert("talk.ass -f vtt") == (0, TALK.render("vtt", fps=25, min_gap=0.08))
    status, said = convert("talk.json -o talk.docx")
    assert status == 2 and ".srt" in said and not Path("talk.docx").exists()


def test_it_is_a_folder_if_it_says_so_or_there_are_several_inputs():
    TALK.save("other.json")
    assert convert("talk.json -o a.srt/ -f srt") == convert("talk.json -o a.srt -f vtt") == (0, "")
    status, said = convert("talk.json other.json -o b.srt -f srt")
    assert status == 0 and "b.srt will be a folder" in said
    assert files()[:4] == ["a.srt/talk.srt", "a.srt/talk.vtt", "b.srt/other.srt", "b.srt/talk.srt"]


def test_a_bad_file_is_reported_and_the_others_go_on():
    Path("bad.json").write_text("{}")
    status, said = convert(". missing.json -o out -f srt -f md")
    assert status == 1 and "bad.json: not a transcript" in said and "missing.json: No such file" in said
    assert files() == ["bad.json", "out/talk.md", "out/talk.srt", "talk.json"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("-o a.srt -f vtt", "asks for vtt"), ("-o out --max-lines 0", "max_lines"), ("b.json -o talk.json", "is a file")],
)
def test_usage_errors_write_nothing(arguments, cause):
    status, said = convert(f"talk.json {arguments}")
    assert status == 2 and cause in said and list(Path().iterdir()) == [Path("talk.json")]
