"""Writes unet.pte, unet.etrecord and unet.etdp beside this file."""

from pathlib import Path

import exporting
import torch
from unet import UNet

HERE = Path(__file__).resolve().parent


def main(folder=HERE):
    torch.manual_seed(0)
    image = torch.rand(1, 3, 64, 64)
    exporting.save(UNet(), image, folder / "unet")


if __name__ == "__main__":
    main()
