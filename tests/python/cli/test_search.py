import json

import pytest
import vinostream as vs
from typer.testing import CliRunner
from vinostream import cli


def save(path, *lines):
    segments = [vs.Segment(start, start + 3, text, language="en", speaker=speaker) for start, speaker, text in lines]
    vs.Transcript(" ".join(segment.text for segment in segments), segments, "en").save(path)


@pytest.fixture
def folder(tmp_path):
    save(
        tmp_path / "garden.json",
        (0, "1", "Good morning, everyone."),
        (3725, "2", "The saplings arrive on Friday."),
        (3728, "2", "We should dig the holes\tbefore\x1b[2J then."),
    )
    save(tmp_path / "money.json", (5, None, "We have spent more than the budget allows."))
    return tmp_path


def search(*arguments):
    return CliRunner().invoke(cli.app, ["search", *map(str, arguments)])


def test_a_passage_is_found_by_its_meaning_with_its_file_time_and_speaker(folder, reranker_folder):
    file, time, speaker, text = search("planting trees", folder, "-n", 1).stdout.rstrip("\n").split("\t")
    assert (file, time, speaker) == (str(folder / "garden.json"), "1:02:05", "Speaker 2")
    assert text.startswith("The saplings arrive on Friday. We should dig") and "\x1b" not in text
    lines = search("Are our costs too high?", folder, "--json", "--reranker", reranker_folder).stdout.splitlines()
    assert len(lines) == 3 and json.loads(lines[0])["source"] == str(folder / "money.json")


def test_a_damaged_file_is_reported_and_the_others_are_searched(folder):
    (folder / "broken.json").write_text("{")
    done = search("expenses", *sorted(folder.iterdir()), "-n", 1)
    assert done.exit_code == 1 and "broken.json" in done.stderr and "money.json\t0:00:05\t-\t" in done.stdout
