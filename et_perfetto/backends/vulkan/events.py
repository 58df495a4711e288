"""What Vulkan's events mean: phases on the runtime's clock, and shaders on the GPU's."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ...model.dump import BackendLabel, EventMeaning, RawEvent
from ..backend import EventDialect

_PHASE_PREFIX = "ETVK_"
# A shader's label looks like JSON, but is not always valid: a blit's is `{its_name, "dispatch_id": 3}`.
_DISPATCH = re.compile(r'"dispatch_id": \d+\}$')
_KERNEL = re.compile(r'"kernel_name": "([^"]+)"|^\{([^"{},]+),')
_NODE = re.compile(r'"delegate_node_id": (\d{1,10})\b')
# The copies in and out of the graph are labelled with whichever operator was built last.
_STAGING = re.compile(r"^nchw_to_|_to_nchw")


class VulkanEvents(EventDialect):
    """A shader is named after its kernel. Further uses of a kernel in one call get `#2`, `#3` and so on."""

    delegate_names = ("VulkanBackend",)

    def recognises(self, label: BackendLabel) -> bool:
        text = str(label.identifier)
        return text.startswith(_PHASE_PREFIX) or bool(_DISPATCH.search(text))

    def explain(self, events: Sequence[RawEvent]) -> list[EventMeaning]:
        meanings = []
        uses: Counter[int | str] = Counter()
        for event in events:
            meaning = _meaning(event.label.identifier)
            uses[meaning.identifier] += 1
            if meaning.own_clock and isinstance(meaning.identifier, str) and uses[meaning.identifier] > 1:
                meaning = meaning._replace(identifier=f"{meaning.identifier} #{uses[meaning.identifier]}")
            meanings.append(meaning)
        return meanings


@lru_cache(maxsize=1 << 14)
def _meaning(identifier: int | str) -> EventMeaning:
    if isinstance(identifier, int):
        return EventMeaning(identifier, own_clock=True, unit="ns")
    if identifier.startswith(_PHASE_PREFIX):
        return EventMeaning(identifier)
    kernel, node = _KERNEL.search(identifier), _NODE.search(identifier)
    name = (kernel[1] or kernel[2]) if kernel else identifier
    node_id = int(node[1]) if node and not _STAGING.search(name) else None
    return EventMeaning(name, own_clock=True, unit="ns", node_id=node_id)
