"""Writes the language model, for up to 16 tokens at a time, to the folder decoder/."""

from pathlib import Path

import torch
from decoder.decoder import CONTEXT, Decoder
from executorch.exir import to_edge_transform_and_lower

FOLDER = Path(__file__).resolve().parent / "decoder"


def main(folder=FOLDER):
    torch.manual_seed(0)
    model = Decoder().eval().requires_grad_(False)
    length = {0: torch.export.Dim("length", min=2, max=16)}
    exported = torch.export.export(model, (torch.arange(16), torch.arange(16)), dynamic_shapes=(length, length))
    edge = to_edge_transform_and_lower(exported, constant_methods={"get_max_context_len": CONTEXT})
    edge.to_executorch().save(str(folder / "decoder.pte"))


if __name__ == "__main__":
    main()
