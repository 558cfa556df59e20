"""Small tokenizers, trained on the spot, with the stages that each family's `tokenizer.json` has."""

import json

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

CORPUS = [
    "The quick brown fox doesn't jump; it's sleeping. WE'LL see, they've said: 12345 or 3.14!\n\n",
    "def answer(x):\n    return x  +  1  # camelCaseName/path\r\n\t\tdone...",
    "Ça va très bien, naïve café. Größe Straße. Привет, мир! 日本語のテキスト 한국어 🙂🙂",
]

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
LEAD, UPPER, LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
LLAMA3_WORDS = rf"{CONTRACTION}|{LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}"
QWEN_WORDS = LLAMA3_WORDS.replace("{1,3}", "")
PHI4_WORDS = (
    rf"{LEAD}{UPPER}*{LOWER}+{CONTRACTION}?|{LEAD}{UPPER}+{LOWER}*{CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}"
)
SPECIAL = ["<unk>", "<s>", "</s>", "<|end|>"]


def _trained(tokenizer, alphabet=()):
    trainer = trainers.BpeTrainer(
        vocab_size=450, special_tokens=SPECIAL, initial_alphabet=list(alphabet), show_progress=False
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def _byte_level(*splits, normalizer=None, ignore_merges=False, **byte_level):
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    tokenizer.normalizer = normalizer
    spell = pre_tokenizers.ByteLevel(**{"add_prefix_space": False, "use_regex": False} | byte_level)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, spell])
    tokenizer.decoder = decoders.ByteLevel()
    return _trained(tokenizer, pre_tokenizers.ByteLevel.alphabet())


def _sentencepiece(normalizer=None, pre_tokenizer=None, strip=1, byte_fallback=True):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=byte_fallback))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps + strip * [decoders.Strip(" ", 1, 0)])
    content = json.loads(_trained(tokenizer).to_str())
    vocabulary = content["model"]["vocab"]
    vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    return _with_bos(Tokenizer.from_str(json.dumps(content)))


def _with_bos(tokenizer):
    template = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", SPECIAL.index("<s>"))])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer


def _adding(tokenizer, *tokens):
    tokenizer.add_tokens(list(tokens))
    return tokenizer


def _split(pattern, behavior="isolated", invert=False):
    return pre_tokenizers.Split(Regex(pattern), behavior, invert)


MARK_SPACES = normalizers.Replace(" ", "▁")

FAMILIES = {
    "llama3": lambda: _with_bos(_byte_level(_split(LLAMA3_WORDS), ignore_merges=True)),
    "qwen": lambda: _adding(_byte_level(_split(QWEN_WORDS), normalizer=normalizers.NFC()), "<think>", "<think>\n"),
    "phi4": lambda: _adding(
        _byte_level(_split(PHI4_WORDS, "removed", invert=True)), AddedToken("<|user|>", rstrip=True)
    ),
    "phi3": lambda: _adding(
        _sentencepiece(normalizers.Sequence([normalizers.Prepend("▁"), MARK_SPACES])),
        AddedToken("<|user|>", rstrip=True, normalized=False),
    ),
    "mistral": lambda: _sentencepiece(pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
    "gemma3": lambda: _adding(
        _sentencepiece(MARK_SPACES, pre_tokenizers.Split(" ", "merged_with_previous"), strip=0),
        *(AddedToken(content, normalized=False) for content in ("\n", "\n\n", "▁▁", "\t")),
    ),
    # What no family above has, but an exported model may.
    "unknown-token": lambda: _sentencepiece(pre_tokenizer=pre_tokenizers.Metaspace(), byte_fallback=False),
    "other-splits": lambda: _adding(
        _byte_level(
            pre_tokenizers.Punctuation("contiguous"),
            pre_tokenizers.Digits(individual_digits=False),
            _split("[aeiou]", "merged_with_previous"),
            _split(r"\s", "merged_with_next"),
            add_prefix_space=True,
            use_regex=True,
        ),
        AddedToken("<think>", lstrip=True),
        AddedToken("fox", single_word=True),
    ),
}


def save(family, folder, **config):
    tokenizer = FAMILIES[family]()
    tokenizer.save(str(folder / "tokenizer.json"))
    named = {"bos_token": "<s>", "eos_token": "</s>", "tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(named | config))
    return tokenizer
