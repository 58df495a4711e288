"""Writes the keyword spotter for an Ethos-U55 to the folder ethos_u/, twice. Needs executorch[ethos-u]."""

from pathlib import Path

import exporting
import torch
from ethos_u.spotter import Spotter
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from executorch.backends.cortex_m.passes.replace_quant_nodes_pass import ReplaceQuantNodesPass
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir.passes.quantize_io_pass import QuantizeInputs, QuantizeOutputs

FOLDER = Path(__file__).resolve().parent / "ethos_u"


def export(model, int8_ends):
    npu = EthosUCompileSpec("ethos-u55-128", memory_mode="Shared_Sram")
    quantizer = EthosUQuantizer(npu)
    quantizer.set_global(get_symmetric_quantization_config())
    edge = to_edge_transform_and_lower(
        exporting.quantize(model, torch.randn(1, 1, 49, 10), quantizer),
        partitioner=[EthosUPartitioner(npu)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
        generate_etrecord=True,
    )
    if int8_ends:
        edge = edge.transform([QuantizeInputs(edge, [0]), QuantizeOutputs(edge, [0])])
    return edge.transform([ReplaceQuantNodesPass()]).to_executorch()


def main(folder=FOLDER):
    torch.manual_seed(0)
    exporting.save_with_record(export(Spotter(), int8_ends=False), folder / "first")
    torch.manual_seed(0)
    export(Spotter(pool_stride=1), int8_ends=True).save(str(folder / "final.pte"))


if __name__ == "__main__":
    main()
