"""Writes unet.pte, unet.etrecord and unet.etdp beside this file. Needs torch and executorch>=1.5.1."""

import re
from pathlib import Path

import torch
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from unet import UNet

HERE = Path(__file__).resolve().parent


def shorten_paths(exported):
    """The record keeps every stack, so take this machine's folders out before it is shared."""
    for node in exported.graph.nodes:
        if stack := node.meta.get("stack_trace"):
            node.meta["stack_trace"] = re.sub(r'File "[^"]*-packages/', 'File "', stack.replace(f"{HERE}/", ""))
    return exported


def main(folder=HERE):
    torch.manual_seed(0)
    image = torch.rand(1, 3, 64, 64)
    exported = shorten_paths(torch.export.export(UNet().eval(), (image,)))
    manager = to_edge_transform_and_lower(exported, generate_etrecord=True).to_executorch()
    manager.save(str(folder / "unet.pte"))
    manager.get_etrecord().save(str(folder / "unet.etrecord"))

    program = Runtime.get().load_program(folder / "unet.pte", enable_etdump=True, debug_buffer_size=0)
    forward = program.load_method("forward")
    for _ in range(5):
        forward.execute((image,))
    program.write_etdump_result_to_file(str(folder / "unet.etdp"), str(folder / "unet.debug"))
    (folder / "unet.debug").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
