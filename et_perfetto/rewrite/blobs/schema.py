"""XNNPACK's schema.fbs as data. backends/xnnpack/slots.py names the slots. A float is kept as its bits."""

from enum import IntEnum

from ...backends.xnnpack import slots
from ...backends.xnnpack.decode_nodes import LAYOUTS
from ...backends.xnnpack.slots import XNNQuantParams, XValueUnion
from ..files.fields import Child, Children, Data, Field, Member, Numbers, Scalar, Table, Text

_BYTE, _SHORT, _WORD, _LONG = Scalar("B"), Scalar("h"), Scalar("I"), Scalar("q")
_WORDS = Numbers("I")
_VECTORS = ("dims", "input_ids", "mem_buffer_sizes", "new_shape", "offsets", "output_ids", "perm", "post_paddings")
_USUAL_FIELDS: dict[str, Field] = dict.fromkeys((*_VECTORS, "pre_paddings", "sizes"), _WORDS)


def _table(named: type[IntEnum], **fields: Field) -> Table:
    """Most fields are one word."""
    kinds = _USUAL_FIELDS | fields
    return Table(named.__name__, tuple(kinds.get(slot.name.lower(), _WORD) for slot in sorted(named)))


_TENSOR = _table(slots.XNNTensorValue, datatype=_SHORT, dq_datatype=_SHORT)
_QUANTIZATION = Member(
    {
        XNNQuantParams.PER_CHANNEL_QUANT: _table(slots.PerChannelQuant, scale=_WORDS),
        XNNQuantParams.PER_TENSOR_QUANT: _table(slots.PerTensorQuant),
        XNNQuantParams.PER_TOKEN_DYNAMIC_QUANT: _table(slots.PerTokenDynamicQuant),
        XNNQuantParams.PER_CHANNEL_GROUP_QUANT: _table(
            slots.PerChannelGroupQuant, scale=_WORDS, scale_bf16=Numbers("H")
        ),
    }
)
_QUANTIZED = _table(
    slots.XNNQuantizedTensorValue, tensor_value=Child(_TENSOR), quant_params_type=_BYTE, quant_params=_QUANTIZATION
)
_VALUE = _table(
    slots.XValue,
    xvalue_union_type=_BYTE,
    xvalue_union=Member({XValueUnion.TENSOR_VALUE: _TENSOR, XValueUnion.QUANTIZED_TENSOR_VALUE: _QUANTIZED}),
)
LAYOUT_OF_KIND = {int(kind): layout for layout in LAYOUTS for kind in layout.operators}
_NODE = _table(
    slots.XNode,
    xnode_union_type=_BYTE,
    xnode_union=Member({kind: _table(layout.table) for kind, layout in LAYOUT_OF_KIND.items()}),
    output_min_max=Child(_table(slots.OutputMinMax)),
)
GRAPH = _table(
    slots.XNNGraph,
    version=Text(),
    xnodes=Children(_NODE),
    xvalues=Children(_VALUE),
    constant_buffer=Children(_table(slots.Buffer, storage=Data(is_aligned=True))),
    constant_data=Children(_table(slots.ConstantDataOffset, offset=_LONG, size=_LONG, named_key=Text())),
)
