"""Diverse beam search, against a plain loop over the model's log-probabilities."""

import pytest
import vinostream as vs


@pytest.fixture(scope="module")
def llm(smollm_folder):
    with vs.LLMPipeline(smollm_folder) as pipeline:
        yield pipeline


def plain_search(llm, prompt, groups, width, penalty, steps):
    def choices(tokens):
        return llm.generate(prompt + tokens, max_new_tokens=1, logprobs=20, ignore_eos=True).top_log_probs[0]

    beams = [[(0, [])]] * groups
    for _ in range(steps):
        taken = []
        for group in range(groups):
            candidates = [
                (score + log_prob - penalty * taken.count(token), [*tokens, token])
                for score, tokens in beams[group]
                for token, log_prob in choices(tokens)
            ]
            beams[group] = sorted(candidates, reverse=True)[:width]
            taken += [tokens[-1] for _, tokens in beams[group]]
    return sorted((beam for group in beams for beam in group), reverse=True)


def test_groups_pay_for_the_tokens_of_earlier_ones(llm):
    prompt = llm.get_tokenizer().encode("The best thing about the sea is")
    options = {"num_beams": 6, "num_beam_groups": 3, "diversity_penalty": 1.5, "num_return_sequences": 6}
    result = llm.generate(prompt, max_new_tokens=4, length_penalty=0, ignore_eos=True, **options)
    scores, sequences = zip(*plain_search(llm, prompt, 3, 2, 1.5, 4), strict=True)
    assert [each.tokens for each in result.sequences] == list(sequences)
    assert result.scores == pytest.approx(scores, abs=1e-3)


def test_a_later_stop_finds_no_worse_a_reply(llm):
    steps, scores = [], []
    for criteria in "early", "heuristic", "never":
        before = llm.get_metrics().steps
        scores += llm.generate("Say hi.", num_beams=2, max_new_tokens=30, stop_criteria=criteria).scores
        steps.append(llm.get_metrics().steps - before)
    assert scores == sorted(scores) and steps == sorted(steps) and steps[0] < steps[2]


@pytest.mark.parametrize(
    "options", [{"num_beam_groups": 3, "diversity_penalty": 1}, {"num_beam_groups": 2}, {"stop_criteria": "soon"}]
)
def test_options_that_cannot_work_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        vs.GenerationConfig(num_beams=4, **options).validate()
