"""A speaker that runs a Hugging Face model in this process."""

import importlib
import itertools
import operator
import os
from types import ModuleType
from typing import Any

from align.plumbing.extras import needs_extra
from hrl_lang.errors import InputError, check_count, check_path, check_type
from hrl_lang.llm import replies
from hrl_lang.llm.history import History

_PREFIXES = {"user": "", "assistant": "Command: "}  # For a model that has no chat template.


class HuggingFace:
    """Runs `model`, a name on the Hub or a folder, on a PyTorch `device`, and decodes up to `max_tokens` greedily.

    It takes chat models, plain causal models and encoder-decoders. The oldest turns are left out of a prompt that
    would not fit. Code that comes with a model is never run.
    """

    def __init__(self, model: str | os.PathLike[str], *, device: str = "cpu", max_tokens: int = 24) -> None:
        max_tokens = check_count("max_tokens", max_tokens)
        folder = check_path("model", model)
        check_type("device", device, str, "a string such as 'cpu'")
        self._torch, transformers = _libraries()
        # Recordings are shared, so they get a folder's name and not its path.
        source, self.name = (str(folder), folder.resolve().name) if folder.is_dir() else (str(model), str(model))
        try:
            config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
            kind = (
                transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
            )
            # Most CPUs are slow at the half precision that models are stored in.
            dtype = "float32" if device == "cpu" else "auto"
            self._model = kind.from_pretrained(source, dtype=dtype, trust_remote_code=False).to(device)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        except Exception as error:  # The Hub, the decoders and the devices raise many types of error.
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
            raise InputError(
                f"{model} could not be loaded on {device} ({cause}); check its name, the device and the network."
            ) from error
        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        context = min(positions or self._tokenizer.model_max_length, self._tokenizer.model_max_length)
        self._max_tokens, self._room = max_tokens, context - (0 if config.is_encoder_decoder else max_tokens)
        self._cache: Any = None
        self._cached: list[int] = []

    def __call__(self, history: History) -> str:
        prompt = self._prompt(history)
        tokens = self._torch.tensor([prompt], device=self._model.device)
        output = self._model.generate(
            tokens,
            attention_mask=self._torch.ones_like(tokens),
            cache=self._take_cache(prompt),
            max_new_tokens=self._max_tokens,
            do_sample=False,
            num_beams=1,
            pad_token_id=self._tokenizer.eos_token_id,
            return_dict_in_generate=True,
        )
        reply = output.sequences[0].tolist()
        if not self._model.config.is_encoder_decoder:
            # The last token was chosen but never fed in.
            self._cache, self._cached, reply = output.cache, reply[:-1], reply[len(prompt) :]
        text = self._tokenizer.decode(reply, skip_special_tokens=True)
        # Without a chat template nothing ends the turn, and the model goes on to make up the next ones.
        first_line, more, _ = text.strip().partition("\n")
        if more and not self._tokenizer.chat_template:
            return replies.sentence_of(first_line)
        ends = self._model.generation_config.eos_token_id
        cut_off = len(reply) >= self._max_tokens and reply[-1] not in (ends if isinstance(ends, list) else [ends])
        return replies.sentence_of(text, cut_off=cut_off)

    def _prompt(self, history: History) -> list[int]:
        for first in range(len(history.views)):
            newest = History(history.views[first:], history.sentences[first:], history.instructions)
            prompt = self._encode(newest.messages())
            if len(prompt) <= self._room:
                return prompt
        raise InputError(
            f"{self.name} has room for {self._room} tokens and one turn takes {len(prompt)}; choose a larger model."
        )

    def _encode(self, messages: list[dict[str, str]]) -> list[int]:
        if self._tokenizer.chat_template:
            text = self._tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        else:
            turns = [_PREFIXES[message["role"]] + message["content"] for message in messages]
            text = "\n".join([*turns, _PREFIXES["assistant"].strip()])
        return self._tokenizer.encode(text, add_special_tokens=not self._tokenizer.chat_template, verbose=False)

    def _take_cache(self, prompt: list[int]) -> Any:
        """Returns the key-value cache of the prefix shared with the last call, so that only new tokens are run."""
        cache, self._cache = self._cache, None
        # The caches of sliding-window and recurrent layers cannot be rewound.
        if cache is None or {type(layer).__name__ for layer in getattr(cache, "layers", [])} != {"DynamicLayer"}:
            return None
        shared = sum(itertools.takewhile(bool, map(operator.eq, self._cached, prompt[:-1])))
        if shared < len(self._cached):
            cache.crop(shared - len(self._cached))
        return cache if shared else None


def _libraries() -> tuple[ModuleType, ModuleType]:
    with needs_extra("llm"):
        return importlib.import_module("torch"), importlib.import_module("transformers")
