"""Exports full-size models to XNNPACK. All but the Llama come from Hugging Face, and need the `benchmark` extra."""

import functools
import os
import shutil

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir import to_edge_transform_and_lower
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from workloads import kept

# An export needs PyTorch's own operators, and not kernels that transformers would fetch.
os.environ["USE_HUB_KERNELS"] = "NO"

SMOLLM2_PROMPT, SMOLLM2_CONTEXT = 128, 512
# From Hugging Face's names for a Llama's weights to ExecuTorch's, in the order in which to replace them.
_LLAMA_NAMES = {
    "model.": "",
    "embed_tokens": "tok_embeddings",
    "lm_head": "output",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{letter}_proj": f"attention.w{letter}" for letter in "qkvo"},
    **{f"mlp.{name}_proj": f"feed_forward.w{number}" for number, name in enumerate(("gate", "down", "up"), 1)},
}


class FirstOutput(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model.eval().requires_grad_(False)

    def forward(self, *inputs):
        return self.model(*inputs)[0]


def quantized(model, inputs, **config):
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True, **config))
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    prepared(*inputs)
    return convert_pt2e(prepared)


def save(path, model, inputs, dynamic_shapes=None, constant_methods=None):
    """Makes a folder with model.pte and model.etrecord."""
    exported = torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes)
    edge = to_edge_transform_and_lower(
        exported, partitioner=[XnnpackPartitioner()], constant_methods=constant_methods, generate_etrecord=True
    )
    manager = edge.to_executorch()
    path.mkdir(exist_ok=True)
    manager.save(str(path / "model.pte"))
    manager.get_etrecord().save(str(path / "model.etrecord"))


def _resnet():
    from transformers import AutoModelForImageClassification

    return FirstOutput(AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")), (
        torch.rand(1, 3, 224, 224),
    )


@kept
def resnet50(path):
    save(path, *_resnet())


@kept
def resnet50_int8(path):
    model, inputs = _resnet()
    save(path, quantized(model, inputs), inputs)


@kept
def minilm(path):
    from transformers import AutoModel

    model = FirstOutput(AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2"))
    tokens = {1: torch.export.Dim("tokens", min=2, max=512)}
    inputs = (torch.ones(1, 128, dtype=torch.long), torch.ones(1, 128, dtype=torch.long))
    save(path, model, inputs, {"inputs": (tokens, tokens)})


@kept
def whisper_encoder(path):
    from transformers import AutoModel

    save(path, FirstOutput(AutoModel.from_pretrained("openai/whisper-tiny").encoder), (torch.rand(1, 80, 3000),))


def _with_random_weights(model, *shape):
    """Batch norms take their statistics from one image, so that no activation vanishes."""
    image = torch.rand(shape)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.cat([image, torch.rand(shape)]))
    return FirstOutput(model), (image,)


@kept
def mobilenet_v2_xnnpack(path):
    import transformers

    config = transformers.MobileNetV2Config(num_labels=1000)
    save(path, *_with_random_weights(transformers.MobileNetV2ForImageClassification(config), 1, 3, 224, 224))


class FullSizeMask(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, image):
        return (torch.nn.functional.interpolate(self.model(image)[0], image.shape[-2:], mode="bilinear"),)


@kept
def deeplab(path):
    """DeepLabV3 on MobileNetV2, with 21 classes for each of 512 by 512 pixels."""
    import transformers

    config = transformers.MobileNetV2Config(tf_padding=False, num_labels=21, output_stride=16)
    model = FullSizeMask(transformers.MobileNetV2ForSemanticSegmentation(config))
    save(path, *_with_random_weights(model, 1, 3, 512, 512))


@kept
def vit_base(path):
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    save(path, FirstOutput(model), (torch.rand(1, 3, 224, 224),))


@kept
def dinov2(path):
    from transformers import AutoModel

    save(path, FirstOutput(AutoModel.from_pretrained("facebook/dinov2-small")), (torch.rand(1, 3, 518, 518),))


@kept
def distilbert(path):
    from transformers import AutoModel

    model = FirstOutput(AutoModel.from_pretrained("distilbert/distilbert-base-uncased"))
    save(path, model, (torch.ones(1, 512, dtype=torch.long), torch.ones(1, 512, dtype=torch.long)))


@kept
def wav2vec2(path):
    """For ten seconds of speech."""
    from transformers import AutoModelForCTC

    save(path, FirstOutput(AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")), (torch.rand(1, 160_000),))


@kept
def llama_int8(path):
    """Four layers of ExecuTorch's own Llama at SmolLM2-135M's width, with random weights and a KV cache."""
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs

    context = 1024
    sizes = {"dim": 576, "hidden_dim": 1536, "n_heads": 9, "n_kv_heads": 3, "vocab_size": 49152, "n_layers": 4}
    model = construct_transformer(ModelArgs(use_kv_cache=True, max_seq_len=context, max_context_len=context, **sizes))
    inputs = (torch.tensor([[1]]), {"input_pos": torch.tensor([0])})
    stated = {"get_max_seq_len": context, "get_max_context_len": context}
    save(path, quantized(model.eval().requires_grad_(False), inputs, is_dynamic=True), inputs, None, stated)


def _smollm2(name, layers):
    """ExecuTorch's own Llama, with the weights of that many of the model's layers."""
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    sizes = {"dim": 576, "hidden_dim": 1536, "n_heads": 9, "n_kv_heads": 3, "vocab_size": 49152, "n_layers": layers}
    lengths = {"max_seq_len": SMOLLM2_PROMPT, "max_context_len": SMOLLM2_CONTEXT, "enable_dynamic_shape": True}
    model = construct_transformer(ModelArgs(use_kv_cache=True, use_hf_rope=True, rope_theta=1e5, **lengths, **sizes))
    weights = {
        functools.reduce(lambda text, names: text.replace(*names), _LLAMA_NAMES.items(), key): value
        for key, value in load_file(hf_hub_download(name, "model.safetensors")).items()
    }
    weights.setdefault("output.weight", weights["tok_embeddings.weight"])
    model.load_state_dict({key: weights[key] for key, _ in model.named_parameters()}, strict=False)
    return model.eval().requires_grad_(False)


@kept
def smollm2(path):
    """Four layers of SmolLM2-135M as the text runner wants them: 4-bit weights, and ExecuTorch's own attention."""
    from executorch.examples.models.llama.source_transformation.custom_kv_cache import (
        replace_kv_cache_with_custom_kv_cache,
    )
    from executorch.examples.models.llama.source_transformation.sdpa import replace_sdpa_with_custom_op
    from huggingface_hub import hf_hub_download
    from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = replace_sdpa_with_custom_op(replace_kv_cache_with_custom_kv_cache(_smollm2(name, layers=4)))
    quantize_(model, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=PerGroup(32)))
    inputs = (torch.tensor([[2, 3, 4]]), {"input_pos": torch.tensor([0])})
    shapes = ({1: torch.export.Dim("tokens", max=SMOLLM2_PROMPT - 1)}, {"input_pos": {0: 1}})
    stated = {"get_max_seq_len": SMOLLM2_PROMPT - 1, "get_max_context_len": SMOLLM2_CONTEXT, "get_eos_ids": [2]}
    save(path, model, inputs, shapes, {**stated, "use_kv_cache": True, "enable_dynamic_shape": True})
    shutil.copy(hf_hub_download(name, "tokenizer.json"), path / "tokenizer.json")


MODELS = {
    "ResNet-50": resnet50,
    "ResNet-50, int8": resnet50_int8,
    "MiniLM, 512 tokens": minilm,
    "Whisper-tiny's encoder": whisper_encoder,
    "Llama, 4 layers, dynamic int8": llama_int8,
}
