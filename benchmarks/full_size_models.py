"""Exports full-size models to XNNPACK. The first three come from Hugging Face, and need the `benchmark` extra."""

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir import to_edge_transform_and_lower
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from workloads import kept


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


MODELS = {
    "ResNet-50": resnet50,
    "ResNet-50, int8": resnet50_int8,
    "MiniLM, 512 tokens": minilm,
    "Whisper-tiny's encoder": whisper_encoder,
    "Llama, 4 layers, dynamic int8": llama_int8,
}
