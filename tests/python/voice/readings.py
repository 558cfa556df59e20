"""The sentences in data/, and whether a text is a right reading of one."""

import re
from pathlib import Path

FORM = re.compile(r"\{(.*?)\|(.*?)\}")


def letters_of(text):
    """Spaces, marks and the "and" of "a hundred and one" do not count, since people differ in those."""
    return re.sub(r"[\s.,;:!?'’()-]", "", re.sub(r"\bhundred and\b", "hundred", text.lower()))


def sentences(name):
    lines = (Path(__file__).parent / "data" / name).read_text("utf-8").splitlines()
    return [line for line in lines if not line.startswith("# ")]


def written(sentence):
    return FORM.sub(r"\1", sentence)


def is_right(sentence, said):
    parts = FORM.split(sentence)
    choices = [part.split("|") for number, part in enumerate(parts) if number % 3 != 1]
    pattern = "".join(f"({'|'.join(re.escape(letters_of(choice)) for choice in each)})" for each in choices)
    return bool(re.fullmatch(pattern, letters_of(said)))
