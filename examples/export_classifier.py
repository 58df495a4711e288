"""Writes the classifier, delegated to XNNPACK, with its ETRecord and dump to the folder xnnpack/."""

from pathlib import Path

import exporting
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from xnnpack.classifier import Classifier

FOLDER = Path(__file__).resolve().parent / "xnnpack"


def main(folder=FOLDER):
    torch.manual_seed(0)
    # The record keeps the example input, and this one compresses.
    image = torch.ones(1, 3, 224, 224)
    exporting.save(Classifier(), image, folder / "classifier", [XnnpackPartitioner()])


if __name__ == "__main__":
    main()
