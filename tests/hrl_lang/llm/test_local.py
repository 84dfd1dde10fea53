import json

import pytest

from hrl_lang import InputError, llm
from hrl_lang.cli.main import main
from hrl_lang.demos import store
from hrl_lang.demos.demonstrations import Player

pytestmark = pytest.mark.slow
CHAT_MODEL, ENCODER_DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
VIEW = "Place: upper level, 4.2 m from the ledge, facing the gates.\nHolding: nothing.\nIn view: nothing."


@pytest.fixture(autouse=True)
def transformers():
    pytest.importorskip("torch", reason='needs `pip install ".[llm]"`')
    return pytest.importorskip("transformers", reason='needs `pip install ".[llm]"`')


def download(model):
    """Kept separate from loading, so that a bug in the library's loading fails the test and does not skip it."""
    import huggingface_hub

    try:
        for name in ("config.json", "tokenizer.json", "model.safetensors"):
            huggingface_hub.hf_hub_download(model, name)
    except Exception as error:
        pytest.skip(f"{model} cannot be downloaded ({type(error).__name__})")
    return model


def test_a_real_model_plays_an_episode_which_is_saved(tmp_path, capsys):
    model = download(ENCODER_DECODER)
    assert main(["llm", f"--model={model}", "--task=KeyChoice", "--episodes=1", f"--out={tmp_path}", "--json"]) == 0
    result, (episode,) = json.loads(capsys.readouterr().out), store.load(tmp_path).episodes
    assert episode.setter == Player("agent", model)
    assert result["successes"] == {"KeyChoice": episode.success}
    assert len(episode.utterances) == result["turns"] - result["silent_turns"] > 0


def test_a_chat_model_reads_only_the_new_turn_and_answers_as_if_it_had_read_all():
    speaker, read, logits = llm.HuggingFace(download(CHAT_MODEL), max_tokens=12), [], []
    speaker._model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: read.append(inputs[0].shape[1]))
    speaker._model.get_output_embeddings().register_forward_hook(lambda _, __, output: logits.append(output[0, -1]))

    def ask(history):
        read.clear(), logits.clear()
        return speaker(history), read[0], logits[0]

    sentence, _, _ = ask(llm.History((VIEW,)))
    assert sentence and "assistant" not in sentence and "You guide" not in sentence
    # Not the model's own sentence, so the cache has to be wound back.
    history = llm.History((VIEW, VIEW), ("look around",))
    quick, few, quick_logits = ask(history)
    speaker._cache = None
    slow, many, slow_logits = ask(history)
    assert quick == slow and few < many / 3 and (quick_logits - slow_logits).abs().max() < 1e-2


def test_a_plain_model_in_a_folder_gets_the_newest_turns_that_fit(tmp_path, transformers):
    tokenizer = transformers.AutoTokenizer.from_pretrained(download(CHAT_MODEL))
    tokenizer.chat_template = None
    tokenizer.save_pretrained(tmp_path)
    config = transformers.GPT2Config(vocab_size=len(tokenizer), n_positions=400, n_embd=8, n_layer=1, n_head=1)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)

    speaker = llm.HuggingFace(tmp_path)
    speaker(llm.History(tuple(f"view {turn}" for turn in range(40)), ("drop it",) * 39))
    prompt = tokenizer.decode(speaker._cached)
    assert prompt.startswith("You guide") and "view 0" not in prompt and "view 39\nYour command?\nCommand:" in prompt
    speaker(llm.History(("a shelf",), instructions="Tidy up."))
    assert tokenizer.decode(speaker._cached).startswith("Tidy up.") and speaker.name == tmp_path.name
    with pytest.raises(InputError, match="choose a larger model"):
        speaker(llm.History((VIEW * 20,)))


def test_a_folder_without_a_model_gets_one_line(tmp_path, capsys):
    assert main(["llm", f"--model={tmp_path}"]) == 2
    err = capsys.readouterr().err
    assert "could not be loaded" in err and err.count("\n") == 1


def test_a_sentence_that_the_limit_on_tokens_cut_off_is_not_said():
    assert llm.HuggingFace(download(CHAT_MODEL), max_tokens=2)(llm.History((VIEW,))) == ""
