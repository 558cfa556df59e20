import pytest
import vinostream as vs


@pytest.fixture
def transcript():
    said = [(0, 1, " Hello.", "1"), (1.2, 2, " Again.", "1"), (2, 3, " Hi.", "2"), (5, 6.5, " Bye.", "2")]
    segments = [vs.Segment(*each[:3], [vs.Word(*each[:3], 1, each[3])], speaker=each[3]) for each in said]
    return vs.Transcript("".join(each[2] for each in said), segments, duration=7)


def test_renaming_reaches_words_and_formats_and_survives_saving(transcript, tmp_path):
    transcript.rename_speakers({"1": "2", "2": "The host"})
    assert transcript.speakers == ["2", "The host"] and transcript.segments[2].words[0].speaker == "The host"
    assert all("The host" in transcript.render(format) for format in ("txt", "md", "srt", "vtt", "tsv", "json"))
    transcript.save(tmp_path / "talk.json")
    assert vs.Transcript.load(tmp_path / "talk.json") == transcript


@pytest.mark.parametrize(("names", "message"), [({"1": "Host", "3": "X"}, "no speaker '3'"), ({"1": " "}, "some text")])
def test_a_bad_renaming_changes_nothing(transcript, names, message):
    with pytest.raises(ValueError, match=message):
        transcript.rename_speakers(names)
    assert transcript.speakers == ["1", "2"]


def test_rttm_has_a_line_for_each_turn_whatever_the_names_hold(transcript, tmp_path):
    transcript.rename_speakers({"2": "The\nnew host"}).save(tmp_path / "my talk.rttm")
    assert (tmp_path / "my talk.rttm").read_text().splitlines() == [
        "SPEAKER my_talk 1 0.000 2.000 <NA> <NA> 1 <NA> <NA>",
        "SPEAKER my_talk 1 2.000 1.000 <NA> <NA> The_new_host <NA> <NA>",
        "SPEAKER my_talk 1 5.000 1.500 <NA> <NA> The_new_host <NA> <NA>",
    ]


def test_rttm_needs_speakers():
    with pytest.raises(ValueError, match="diarize"):
        vs.Transcript(" Hi.", [vs.Segment(0, 1, " Hi.")]).render("rttm")
