"""Runs the prediction of a program's RAM: the assumptions, the backends, the allocators, then the sums."""

import json
from dataclasses import replace
from functools import cache

from ..analysis.ram import allocators, context, delegate_temp, diagnosis, dynamic_workspace, needs, other_apps, runners
from ..analysis.ram.loading import Files
from ..analysis.ram.totals import Setting
from ..backends import registry
from ..model.assumptions import App, Assumptions, Target
from ..model.capture import Capture
from ..model.delegate_memory import DelegateMemories, DelegateMemory
from ..model.firmware import RunnerLog
from ..model.program import Delegate, Program
from ..model.ram import Prediction
from ..sources.opening.inputs import Input
from . import external_data, stored_weights
from .assumptions import combined
from .options import Options
from .programs import PreparedMethod


def assumptions_for(program: Program, options: Options, log: RunnerLog | None, *, is_c_array: bool) -> Assumptions:
    """The user's choices, over what the inputs suggest."""
    target, app = options.target, options.app
    if log and app is None and target in (None, Target.CORTEX_M):
        app = App.ZEPHYR if log.is_zephyr else App.ARM_RUNNER
    if target is None and app is not None:
        target = Target.CORTEX_M if app.is_firmware else Target.ARM64
    elif target is None:
        target = registry.default_target(program, is_c_array)
    return combined(app or target.usual_app, target, options.assume)


def ask_backends(program: Program, assumptions: Assumptions) -> DelegateMemories:
    """By method and step."""

    @cache
    def memory_of(delegate: Delegate) -> DelegateMemory:
        return registry.predict_memory(program, delegate, assumptions)

    memories: DelegateMemories = {method.name: {} for method in program.methods}
    for method in program.methods:
        for step, instruction in enumerate(method.instructions):
            if instruction.delegate:
                memory = memory_of(instruction.delegate)
                temp = delegate_temp.of_call(method, instruction, memory)
                tensors = dynamic_workspace.mark(method, instruction, memory)
                memories[method.name][step] = replace(memory, temp=temp, workspace_tensors=tensors)
    return memories


def needed_data(program: Program, memories: DelegateMemories) -> dict[str, int | None]:
    """What a .ptd must supply: bytes by key, where the program or a blob tells."""
    needed: dict[str, int | None] = dict(program.external)
    for by_step in memories.values():
        for memory in by_step.values():
            needed.update(
                (each.key, each.size) for each in memory.named_weights if each.key not in program.layout.named_data
            )
    return needed


def setting_of(capture: Capture, program: Program, data_files: list[Input], assumptions: Assumptions) -> Setting:
    """For the capture's methods. The .ptd files are added to its parts."""
    memories = ask_backends(program, assumptions)
    layouts, missing = external_data.add(capture, data_files, needed_data(program, memories))
    files = Files(program.layout, layouts, missing)
    stored_weights.add(program, memories, files, assumptions.target)
    return Setting(program, capture.methods, memories, files, assumptions)


def predict(setting: Setting, analysed: list[PreparedMethod], options: Options) -> Prediction:
    """Everything outside the arenas."""
    program, _, memories, files, assumptions = setting
    facts = setting.facts()
    prediction = needs.predict(facts, files, assumptions)
    prediction.context, prediction.method_count = context.estimate(analysed, prediction), len(analysed)
    if options.app is None:
        apps = other_apps.likely(assumptions.target, is_language_model=prediction.context is not None)
        others = [combined(app, assumptions.target, options.assume) for app in apps]
        prediction.hungrier_app = other_apps.hungriest(prediction, others, facts, files)
    constants = dict(context.constant_methods(program.methods))
    for method, predicted in zip(program.methods, prediction.methods, strict=True):
        if method.name in constants:
            predicted.constant = json.dumps(constants[method.name], ensure_ascii=False)
        elif assumptions.target is Target.CORTEX_M and method.instructions:
            # The runner has its own loader and allocators, whatever the user assumes.
            runner = replace(runners.ASSUMPTIONS, executorch=assumptions.executorch)
            delegates = allocators.known(memories[method.name])
            use = allocators.predict(method, delegates, files.merges_data_maps, runner)
            firmware = (app for app in App if app.is_firmware)
            predicted.pools = {app: runners.pools(method, use, delegates, runner.executorch, app) for app in firmware}
    return prediction


def add_runner_log(prediction: Prediction, log: RunnerLog, program: Program) -> list[str]:
    """Puts the log's figures and its failure beside the prediction, if it is about this program. Returns notes."""
    ours, first = program.layout.file_bytes, prediction.methods[0]
    if (size := log.program_bytes or ours) != ours:
        return [f"The runner's log is of a program of {size:,} bytes, not this one of {ours:,}, so it is not compared."]
    if prediction.assumptions.target is not Target.CORTEX_M:
        return ["The runner's log is compared only with --target cortex-m."]
    prediction.measured, prediction.measured_method = log.figures, first.name
    if log.failure and first.pools:
        pools = first.pools[App.ZEPHYR if log.is_zephyr else App.ARM_RUNNER]
        prediction.failure = diagnosis.explain(log.failure, first.name, pools)
    return []
