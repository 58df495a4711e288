"""Finds the program to run among what the user passed."""

from collections.abc import Sequence

from ..errors import InputError
from ..model.capture import Capture
from ..pipeline import external_data, programs, ram
from ..pipeline.options import Options
from ..sources.executorch import bundled_inputs
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import PROGRAMS, Kind
from .runtime import HostProgram


def find(sources: Sequence[Input]) -> Input:
    """The one program among them."""
    found = {source.name: source for source in sources if source.kind in PROGRAMS}
    if not found:
        raise InputError("There is no program to run. Pass a .pte.")
    if len(found) > 1:
        raise InputError(f"There are several programs to run: {', '.join(found)}. Pass one.")
    return found.popitem()[1]


def read(sources: Sequence[Input]) -> HostProgram:
    """The program with its .ptd files, valid while the sources are open. Refuses one that lacks weights."""
    source = find(sources)
    data_files = [each for each in sources if each.kind == Kind.EXTERNAL_DATA]
    with blamed_on(source.name):
        stored = programs.read(source, debug_info=False)
        memories = ram.ask_backends(stored, ram.assumptions_for(stored, Options(), None, is_c_array=False))
        data = source.content.buffer if source.kind == Kind.LIVE_PROGRAM else source.data()
        if source.kind == Kind.BUNDLE:
            data = bundled_inputs.program_of(data)
    _, missing = external_data.add(Capture(), data_files, ram.needed_data(stored, memories))
    if missing:
        raise InputError(f"{source.name}: it needs a .ptd that holds {min(missing)}. Pass that file too.")
    return HostProgram(source.name, data, stored, [each.data() for each in data_files])
