"""Profiles real training steps."""

import models
import torch

ALL_FLAGS = {"profile_memory": True, "record_shapes": True, "with_stack": True}
KEPT = []


def train(steps=2, leak=False, model=None, **options):
    torch.manual_seed(0)
    model, batch = model or (models.Cnn(), torch.randn(4, 3, 16, 16))
    optimizer = torch.optim.Adam(model.parameters())
    KEPT[:] = [model]
    with torch.profiler.profile(**options) as profile:
        for _ in range(steps):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
            KEPT.extend([torch.zeros(1000)] * leak)
            profile.step()
    return profile
