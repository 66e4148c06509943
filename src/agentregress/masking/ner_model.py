"""Load a BERT or DistilBERT token classifier, and run it with CTranslate2, which needs no PyTorch.

Only weights, a vocabulary and settings are read, never code or a pickle.
"""

import json
import re
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from agentregress.errors import InputError, ModelError, missing_extra

try:
    import ctranslate2
    import huggingface_hub
    import numpy as np
    import tokenizers
    from ctranslate2 import specs
    from safetensors import SafetensorError
    from safetensors.numpy import load_file
except ImportError as error:
    raise missing_extra("ner") from error

_FILES = ["config.json", "tokenizer_config.json", "vocab.txt", "model.safetensors"]
_WINDOW, _OVERLAP, _MOST_PIECES = 48, 8, 10  # words, words, and pieces of one word: 482 of 512 positions
_BATCH = 16
_SURE = 0.9  # the probability from which a label counts
# DistilBERT's names for its weights, and BERT's.
_AS_BERT = {
    "transformer.layer": "encoder.layer",
    "attention.q_lin": "attention.self.query",
    "attention.k_lin": "attention.self.key",
    "attention.v_lin": "attention.self.value",
    "attention.out_lin": "attention.output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
}


class Tagger:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") not in ("bert", "distilbert"):
            raise ValueError(f"its type is {config.get('model_type')}")
        labels = config["id2label"]
        self._labels = np.array(
            [re.sub("^[BI]-", "", labels[str(n)])[:3].upper() for n in range(len(labels))]
        )
        if "PER" not in self._labels:
            raise ValueError("it has no label for people")
        words = (folder / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
        vocabulary = {word: n for n, word in enumerate(words)}
        self._start, self._end = vocabulary["[CLS]"], vocabulary["[SEP]"]
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]"))
        is_uncased = json.loads((folder / "tokenizer_config.json").read_bytes()).get("do_lower_case", True)
        tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=is_uncased)
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        self._tokenizer = tokenizer.compile()
        weights = {
            _as_bert(name): one.astype("float32")
            for name, one in load_file(folder / "model.safetensors").items()
        }
        self._classifier = weights["classifier.weight"].T, weights["classifier.bias"]
        self._encoder = _encoder(config, weights)

    def tag(self, texts: Sequence[Sequence[str]]) -> list[list[str]]:
        """For each word of each text: PER, LOC or O."""
        tags = [["O"] * len(words) for words in texts]
        windows = [
            (place, start, [self._pieces(word) for word in words[start : start + _WINDOW]])
            for place, words in enumerate(texts)
            for start in range(0, max(len(words) - _OVERLAP, 1), _WINDOW - _OVERLAP)
        ]
        windows.sort(key=lambda window: len(window[2]))  # a batch is as slow as its longest
        for first in range(0, len(windows), _BATCH):
            batch = windows[first : first + _BATCH]
            ids = [[self._start, *(id for word in words for id in word), self._end] for _, _, words in batch]
            states = np.array(self._encoder.forward_batch(ids).last_hidden_state)
            for (place, start, words), row in zip(batch, states, strict=True):
                firsts = np.cumsum([1, *map(len, words)])[:-1]
                scores = row[firsts] @ self._classifier[0] + self._classifier[1]
                odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
                for label in ("LOC", "PER"):
                    shares = odds[:, self._labels == label].sum(axis=-1) / odds.sum(axis=-1)
                    for at in np.flatnonzero(shares >= _SURE):
                        tags[place][start + at] = label
        return tags

    def _pieces(self, word: str) -> list[int]:
        return list(self._tokenizer.encode(word, add_special_tokens=False).ids)[:_MOST_PIECES] or [self._end]


@cache
def load(name: str) -> Tagger:
    """`name` is a folder, or a model on the hub, which is downloaded once."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
            raise InputError(f"masking.ner: {name} is neither a folder nor a name such as OWNER/MODEL.")
        folder = _downloaded(name)
    try:
        return Tagger(folder)
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise InputError(
            f"masking.ner: {name} cannot be used ({error}). Name a BERT or DistilBERT token classifier "
            f"with {', '.join(_FILES)}."
        ) from error


def _downloaded(name: str) -> Path:
    paths = [huggingface_hub.try_to_load_from_cache(name, file) for file in _FILES]
    if all(isinstance(path, str) for path in paths):
        return Path(str(paths[0])).parent
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=_FILES))
    except OSError as error:
        raise ModelError(
            f"masking.ner: {name} could not be downloaded ({str(error).splitlines()[0]}). "
            "Check its name, or give a folder that holds it."
        ) from error


def _as_bert(name: str) -> str:
    for old, new in _AS_BERT.items():
        name = name.replace(old, new)
    return re.sub(r"^(?:distil)?bert\.", "", name)


def _encoder(config: dict[str, Any], weights: dict[str, Any]) -> Any:
    """CTranslate2's own converter would load the model with PyTorch."""

    def linear(spec: Any, *names: str) -> None:
        spec.weight, spec.bias = (
            np.concatenate([weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias")
        )

    def norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    encoder = specs.TransformerEncoderSpec(
        config.get("num_hidden_layers") or config["n_layers"],
        config.get("num_attention_heads") or config["n_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = weights["embeddings.word_embeddings.weight"]
    # One text at a time is all of the first type, so that adds the same to each position.
    first_type = weights.get("embeddings.token_type_embeddings.weight", [0])[0]
    encoder.position_encodings.encodings = weights["embeddings.position_embeddings.weight"] + first_type
    norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        at = f"encoder.layer.{number}"
        linear(
            layer.self_attention.linear[0],
            *(f"{at}.attention.self.{one}" for one in ("query", "key", "value")),
        )
        linear(layer.self_attention.linear[1], f"{at}.attention.output.dense")
        norm(layer.self_attention.layer_norm, f"{at}.attention.output.LayerNorm")
        linear(layer.ffn.linear_0, f"{at}.intermediate.dense")
        linear(layer.ffn.linear_1, f"{at}.output.dense")
        norm(layer.ffn.layer_norm, f"{at}.output.LayerNorm")
    spec = specs.TransformerEncoderModelSpec(encoder)
    spec.register_vocabulary([str(id) for id in range(len(encoder.embeddings[0].weight))])
    spec.config.layer_norm_epsilon = config.get("layer_norm_eps", 1e-12)
    spec.validate()
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        return ctranslate2.Encoder(folder, compute_type="int8")
