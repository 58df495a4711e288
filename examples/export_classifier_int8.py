"""Writes the classifier, quantized to int8 and delegated to XNNPACK, to the folder xnnpack_int8/."""

from pathlib import Path

import exporting
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir import to_edge_transform_and_lower
from xnnpack.classifier import Classifier

FOLDER = Path(__file__).resolve().parent / "xnnpack_int8"


def main(folder=FOLDER):
    torch.manual_seed(0)
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True))
    exported = exporting.quantize(Classifier(), torch.rand(1, 3, 224, 224), quantizer)
    edge = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
    edge.to_executorch().save(str(folder / "classifier.pte"))


if __name__ == "__main__":
    main()
