import json
import pickle
import random
import shutil
import sys
import unicodedata

import pytest
import tiny_tokenizers
import tokenizers
import vinostream as vs

PUBLISHED = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai/whisper-tiny", "openai-community/gpt2"]
FRAGMENTS = [
    *" ".join(tiny_tokenizers.CORPUS).split(" "),
    *[" ", " ", " ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u0085", "\u180e", "\u2028", "\u3000", "\x00", "\x1c", "▁"],
    *["'s", "'S", "'LL", "ſ", "1", "2024", "½", "٣", "Ⅷ", "e\u0301", "\u0323\u0307", "\u1112\u1161\u11ab", "\u212b"],
    *["<s>", "</s>", "<|end|>", "<|user|>", "<think>", "<|im_start|>", "<|endoftext|>", "<|0.00|>", "<|", "<0x41>"],
    *["👩\u200d👩\u200d👧", "\ufffd", "\U0010ffff", "$", "_", "fox"],
]


def random_texts(count):
    generator = random.Random(0)
    # Later Unicode versions are left out: the two regular expression engines need not know the same ones.
    characters = [chr(code) for code in range(0x3400) if unicodedata.ucd_3_2_0.category(chr(code)) != "Cn"]
    for _ in range(count):
        pools = generator.choices([FRAGMENTS, characters], [6, 1], k=generator.randrange(12))
        yield "".join(generator.choice(pool) for pool in pools)


@pytest.fixture(scope="module", params=PUBLISHED + list(tiny_tokenizers.FAMILIES))
def pair(request, download, tmp_path_factory):
    if request.param in PUBLISHED:
        folder = download(request.param)
    else:
        folder = tmp_path_factory.mktemp("tokenizer")
        tiny_tokenizers.save(request.param, folder)
    return vs.Tokenizer(folder), tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.fixture
def edited(tmp_path):
    """Loads a tokenizer after `edit` has changed its JSON."""

    def load(edit, **dump_options):
        content = json.loads(tiny_tokenizers.save("qwen", tmp_path).to_str())
        edit(content)
        (tmp_path / "tokenizer.json").write_text(json.dumps(content, **dump_options))
        return vs.Tokenizer(tmp_path)

    return load


def test_encodes_and_decodes_as_tokenizers_does(pair):
    ours, reference = pair
    assert ours.get_vocab_size() == reference.get_vocab_size()
    for text in random_texts(1500):
        for flag in (True, False):
            ids = reference.encode(text, add_special_tokens=flag).ids
            assert ours.encode(text, add_special_tokens=flag) == ids, repr(text)
            assert ours.decode(ids, skip_special_tokens=flag) == reference.decode(ids, flag), repr(text)


@pytest.mark.parametrize("unit", [" ", "\n", "a", "7", " \n", "\u0301\u0323", "<"])
def test_long_runs(pair, unit):
    ours, reference = pair
    text = unit * 5000 + "x"
    assert ours.encode(text) == reference.encode(text).ids


def test_bytes_that_form_no_character_are_replaced(smollm_folder):
    ours = vs.Tokenizer(smollm_folder)
    reference = tokenizers.Tokenizer.from_file(str(smollm_folder / "tokenizer.json"))
    single_bytes = [token for token in range(300) if len(ours._core.token_bytes(token)) == 1]
    generator = random.Random(0)
    for _ in range(3000):
        ids = generator.choices(single_bytes, k=6)
        assert ours.decode(ids) == reference.decode(ids)


def test_nfc_of_every_character_that_it_can_change(tmp_path):
    reference = tiny_tokenizers.save("qwen", tmp_path)
    ours = vs.Tokenizer(tmp_path)
    every = map(chr, range(sys.maxunicode + 1))
    changing = [c for c in every if unicodedata.combining(c) or unicodedata.decomposition(c)[:1] not in ("", "<")]
    changing += map(chr, [*range(0x1100, 0x1200), *range(0xAC00, 0xAC40)])
    shuffled = random.Random(0).choices(changing, k=30000)
    for text in ("".join(changing), unicodedata.normalize("NFD", "".join(changing)), "".join(shuffled)):
        assert ours.decode(ours.encode(text)) == reference.normalizer.normalize_str(text)


def test_any_layout_of_the_file(edited):
    text = tiny_tokenizers.CORPUS[2]
    expected = edited(lambda content: None).encode(text)

    def join_merges(content):
        content["model"]["merges"] = [" ".join(pair) for pair in content["model"]["merges"]]

    assert edited(join_merges, sort_keys=True, indent="\t", ensure_ascii=False).encode(text) == expected


def test_vocab_and_merges_files_serve_in_place_of_tokenizer_json(whisper_folder, tmp_path):
    ours = vs.Tokenizer(whisper_folder)
    model = json.loads((whisper_folder / "tokenizer.json").read_text())["model"]
    (tmp_path / "vocab.json").write_text(json.dumps(model["vocab"]))
    for name in ("merges.txt", "tokenizer_config.json"):
        shutil.copy(whisper_folder / name, tmp_path)
    text = "<|startoftranscript|><|de|> Größe 日本語<|0.02|>"
    assert vs.Tokenizer(tmp_path).encode(text) == ours.encode(text, add_special_tokens=False)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda c: c["model"].update(type="WordLevel"), "only BPE, Unigram and WordPiece"),
        (lambda c: c["model"].update(type="Unigram"), "no Unigram vocabulary"),
        (lambda c: c["model"].update(dropout=0.1), "model.dropout is not supported"),
        (lambda c: c["model"].update(end_of_word_suffix="</w>"), "end_of_word_suffix is not supported"),
        (lambda c: c["model"]["merges"].append(["no", "such"]), "not in the vocabulary"),
        (lambda c: c["model"]["vocab"].update(huge=10**12), "too large"),
        (lambda c: c["model"]["vocab"].update(negative=-1), "not a valid tokenizer at byte"),
        (lambda c: c["added_tokens"][0].update(id=10**12), "too large"),
        (lambda c: c.update(normalizer={"type": "Nmt"}), 'normalizer.type is "Nmt"'),
        (lambda c: c.update(pre_tokenizer={"type": "Split", "pattern": {"Regex": "("}}), "regular expression"),
        (lambda c: c.update(post_processor={"type": "RobertaProcessing"}), "cls must be a token and its id"),
        (lambda c: c.update(post_processor={"type": "Unheard"}), "Unheard"),
        (lambda c: c.update(decoder={"type": "CTC"}), "CTC"),
        (lambda c: c.pop("model"), "no BPE vocabulary"),
    ],
)
def test_what_cannot_be_honoured_is_refused(edited, edit, cause):
    with pytest.raises(vs.ModelError, match=rf"tokenizer\.json: .*{cause}"):
        edited(edit)


def test_a_damaged_file_loads_or_is_a_model_error(tmp_path):
    whole = tiny_tokenizers.save("phi3", tmp_path).to_str().encode()
    generator = random.Random(0)
    for _ in range(300):
        at = generator.randrange(len(whole))
        (tmp_path / "tokenizer.json").write_bytes(whole[:at])
        with pytest.raises(vs.ModelError, match=r"tokenizer\.json"):
            vs.Tokenizer(tmp_path)
        (tmp_path / "tokenizer.json").write_bytes(whole[:at] + generator.randbytes(1) + whole[at + 1 :])
        try:
            tokenizer = vs.Tokenizer(tmp_path)
        except vs.ModelError as error:
            assert "tokenizer.json" in str(error)
        else:
            assert tokenizer.decode(tokenizer.encode(tiny_tokenizers.CORPUS[0]))


def test_bad_arguments(smollm_folder, tmp_path):
    tokenizer = vs.Tokenizer(smollm_folder)
    with pytest.raises(ValueError, match="lone surrogate at index 2"):
        tokenizer.encode("ab\ud800")
    with pytest.raises(ValueError, match="UTF-8"):
        tokenizer._core.encode(b"\xff", True)
    with pytest.raises(TypeError, match="must be a str"):
        tokenizer.encode(["a"])
    with pytest.raises(ValueError, match="-1 is not a token id"):
        tokenizer.decode([-1])
    with pytest.raises(vs.ModelError, match=r"tokenizer\.json: the file is missing"):
        vs.Tokenizer(tmp_path)


def test_arrays_single_ids_and_pickling(smollm_folder):
    import numpy as np

    tokenizer = pickle.loads(pickle.dumps(vs.Tokenizer(smollm_folder)))
    assert tokenizer.decode(np.array(tokenizer.encode("Hello there"))) == "Hello there"
    assert tokenizer.decode(tokenizer.get_eos_token_id(), skip_special_tokens=False) == "<|im_end|>"
    assert (tokenizer.get_bos_token_id(), tokenizer.get_pad_token_id()) == (1, 2)
