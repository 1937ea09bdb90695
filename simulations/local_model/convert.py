"""Converts a SmolLM checkpoint to GGUF a few rows at a time, with no PyTorch."""

import json
import re
from collections.abc import Callable, Mapping
from math import prod
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from gguf.utility import LocalTensor, SafetensorsLocal

QUANTISATIONS = ("Q4_0", "Q8_0")
FILES = re.compile(r"(config|tokenizer|tokenizer_config)\.json|chat_template\.jinja|model[\w-]*\.safetensors")

# llama.cpp's name for the way each family splits text. The size of its vocabulary tells SmolLM2 from other Llamas.
_SPLITTERS = {("llama", 49_152): "smollm", ("smollm3", 128_256): "smaug-bpe"}
_STORED = {"BF16": Kind.BF16, "F16": Kind.F16, "F32": Kind.F32}
_ROWS = 64


def can_convert(config: Mapping[str, Any]) -> bool:
    is_plain = not (config.get("rope_scaling") or config.get("quantization_config")) and "rope_theta" in config
    return is_plain and (config.get("model_type"), config.get("vocab_size")) in _SPLITTERS


def converted_size(parameters: int, quantisation: str) -> int:
    """Returns about how many bytes the file will have. The embeddings keep more bits, hence the tenth on top."""
    weights, size = gguf.GGML_QUANT_SIZES[Kind[quantisation]]
    return round(1.1 * parameters * size / weights)


def convert(source: Path, target: Path, quantisation: str, progress: Callable[[int, int], None]) -> Path:
    config = _read(source / "config.json")
    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_shape(writer, config)
    _add_tokenizer(writer, source, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    shards = (SafetensorsLocal(shard).tensors for shard in sorted(source.glob("model*.safetensors")))
    tensors = {str(names.get_name(name, [".weight"])): tensor for shard in shards for name, tensor in shard.items()}
    kinds = {name: _kind(name, tensor, Kind[quantisation]) for name, tensor in tensors.items()}
    for name, tensor in tensors.items():
        shape = gguf.quants.quant_shape_to_byte_shape(tensor.shape, kinds[name])
        writer.add_tensor_info(name, shape, np.dtype(np.uint8), prod(shape), kinds[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()

    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    for done, (name, tensor) in enumerate(tensors.items(), 1):
        rows = np.asarray(tensor.mmap_bytes()).reshape(prod(tensor.shape[:-1]), -1)
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the two rotary halves of each head
            rows = rows.reshape(count, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
        slices = (rows[at : at + _ROWS] for at in range(0, len(rows), _ROWS))
        parts = (gguf.quants.dequantize(one, _STORED[tensor.dtype]) for one in slices)
        writer.write_tensor_data(np.concatenate([gguf.quants.quantize(part, kinds[name]) for part in parts]))
        progress(done, len(tensors))
    writer.close()
    return target


def _kind(name: str, tensor: LocalTensor, usual: Kind) -> Kind:
    if len(tensor.shape) == 1:
        return Kind.F32
    return usual if name.startswith("blk.") else Kind.Q8_0  # the embeddings also give the answer's odds


def _add_shape(writer: gguf.GGUFWriter, config: Mapping[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path, config: Mapping[str, Any]) -> None:
    tokenizer = _read(source / "tokenizer.json")
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    texts, kinds = zip(*(tokens[number] for number in range(len(tokens))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[config["model_type"], config["vocab_size"]])
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(source, load_merges=True)
    special.add_special_token["bos"] = False  # their chat templates open with no such token
    special.add_to_gguf(writer, quiet=True)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))
