"""Paths as an output may hold them: from the package's or the project's folder down.

They come from other machines, so all is decided from their text.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

# Patterns are compiled on use, since a plain .pte has no path and its start-up is short. These see forward slashes.
_ABSOLUTE = r"(?:/|[A-Za-z]:/|\.\./)"
_INSTALLED = r"(?:site|dist)-packages|lib(?:64)?/python\d[\d.]*t?|[^/]*(?:\.egg|\.runfiles|#link-tree)"
_WINDOWS_LIBRARY = r"(?:Python\d[\d-]*|envs/[^/]+|(?:[Aa]na|[Mm]ini)conda\d?|miniforge\d?)/[Ll]ib"
_ABOVE_PACKAGE = rf"(?:.*/)?(?:{_INSTALLED}|{_WINDOWS_LIBRARY})/"
# These two are often run from a checkout.
_CHECKED_OUT = (
    r"torch/(?:_\w+|nn|fx|export|autograd|optim|profiler|ao|amp|cuda|distributed|utils|csrc)/"
    r"|executorch/(?:exir|backends|devtools|examples|extension)/"
)
_ABOVE_CHECKOUT = rf"{_ABSOLUTE}(?:.*/)?(?={_CHECKED_OUT})"
# Each ends with a folder that is named after a user.
_PERSONAL = (
    r"(?:/root|~[^/]*)/",
    rf"(?i){_ABSOLUTE}(?:.*?/)??(?:(?:home\d*|homes|users?|scratch|Documents and Settings)/)+[^/]+/",
    # One machine's homes may be mounted below another's. A profiler may have cut the first slash off.
    rf"(?:{_ABSOLUTE}(?:.*/)?)?(?:home|Users)/[^/]+/",
    r"(?:.*/)?(?:torchinductor_|pytest-of-|_bazel_)[^/]+/",
)
# A server's share, a drive, or a folder like /opt.
_TOP = r"//[^/]+/[^/]+/|[A-Za-z]:/|/(?:[^/]+/)?|(?:\.\./)+"
# Converters name layers like /encoder/layer.0/Conv, so a leading slash alone does not make a path.
_SURELY_A_FILE = (
    r"^(?:[A-Za-z]:/|/(?:tmp|var|private|mnt|media|opt|usr|Volumes)/)"
    r"|\.(?:py[cdi]?|ipynb|cc?|cpp|cuh?|h|hpp|so[.\d]*|dll|dylib|b?pte|ptd|pt[h2]?|etdp|etdump|etrecord|safetensors"
    r"|bin|ckpt|onnx|np[yz]|pkl|pickle|json|ya?ml|ini|toml|txt|csv|log|gz|zip|png|jpe?g|wav)\.?$"
)

# A folder's name may have spaces, but one that ended in a space would be the gap before another path.
_POSIX_FOLDERS = r'/(?:[^/"<>|:;,\0-\x1f]{1,255}(?<! )/+)+'
_WINDOWS_FOLDERS = r'(?:[A-Za-z]:[/\\]+|\\\\+)(?:[^/\\"<>|:;,\0-\x1f]{1,255}(?<! )[/\\]+(?!"))+'
_PATH_IN_TEXT = rf"(?:file://|(?<![\w./\\<~-])(?:~\w*|\.\.)?)(?:{_POSIX_FOLDERS}|{_WINDOWS_FOLDERS})[\w.@+-]*"

Folder = tuple[str, ...]


class _LooseFile(NamedTuple):
    """Where a file lies that is in no package."""

    # A home folder, or else the top of the path. It is never shown.
    hidden: str
    is_home: bool
    folder: Folder
    name: str

    def below(self, depth: int) -> str:
        return "/".join((*self.folder[depth:], self.name))


def short_names(files: Iterable[str]) -> dict[str, str]:
    """The name to store for each file of one run or export. Files of a project that differ get names that differ."""
    located = {file: _locate(file) for file in files}
    settled = {each for each in located.values() if isinstance(each, str)}
    own = _names_in_projects({each for each in located.values() if isinstance(each, _LooseFile)}, settled)
    return {file: each if isinstance(each, str) else own[each] for file, each in located.items()}


def without_folders(text: str) -> str:
    """Any text, with each full path in it cut down to its package, or else to its last name."""
    return re.sub(_PATH_IN_TEXT, _shortened, text) if "/" in text or "\\" in text else text


def is_home(folder: str) -> bool:
    """Whether the folder's own name is, by its looks, a user's."""
    path = _normal(folder) + "/"
    return _prefix(_PERSONAL, path) == path


def _shortened(found: re.Match[str]) -> str:
    path = _normal(found[0].removeprefix("file://"))
    if is_home(path):
        return "~"
    if name := _in_package(path):
        return name
    is_path = _prefix(_PERSONAL, path) or re.search(_SURELY_A_FILE, path)
    return posixpath.basename(path) if is_path else found[0]


def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/").removeprefix("//?/"))


def _prefix(patterns: Iterable[str], path: str) -> str:
    """The longest that any of them matches."""
    return max((found[0] for pattern in patterns if (found := re.match(pattern, path))), key=len, default="")


def _in_package(path: str) -> str | None:
    """From the package's folder down. An installed package may have a folder called torch, so that comes first."""
    above = re.match(_ABOVE_PACKAGE, path) or re.match(_ABOVE_CHECKOUT, path)
    return path[above.end() :] if above else None


def _locate(file: str) -> str | _LooseFile:
    """Its name, if that does not depend on the other files."""
    if not file or file.startswith("<"):
        # Generated code may name the file that made it.
        return without_folders(file)
    path = _normal(file)
    if name := _in_package(path):
        return name
    home = _prefix(_PERSONAL, path)
    if not (hidden := home or _prefix([_TOP], path)):
        return path
    *folder, name = path[len(hidden) :].split("/")
    return _LooseFile(hidden, bool(home), tuple(folder), name)


def _names_in_projects(places: set[_LooseFile], settled: set[str]) -> dict[_LooseFile, str]:
    depths = _project_depths(places)
    uses = Counter([*settled, *(place.below(depth) for place, depth in depths.items())])
    names, taken = {}, set(settled)
    for place, depth in sorted(depths.items()):
        # Outside a known home, the first folder may be a user's, as in /data/ann.
        may_name_project = depth > (0 if place.is_home else 1)
        is_ambiguous = uses[place.below(depth)] > 1
        name = plain = place.below(depth - 1 if is_ambiguous and may_name_project else depth)
        number = 1
        while name in taken:
            number += 1
            name = f"({number})/{plain}"
        names[place] = name
        taken.add(name)
    return names


def _project_depths(places: set[_LooseFile]) -> dict[_LooseFile, int]:
    """How many of each file's folders lead to its project.

    A project has a file in its own folder or one folder down. Files that share only a more distant folder may be
    different people's, and the names between would tell whose.
    """
    candidates = {(place.hidden, place.folder) for place in places}
    candidates |= {(place.hidden, place.folder[:-1]) for place in places if len(place.folder) > 1}
    lengths = sorted({len(folder) for _, folder in candidates})
    projects: dict[tuple[str, Folder], list[_LooseFile]] = defaultdict(list)
    for place in places:
        outermost_first = ((place.hidden, place.folder[:length]) for length in lengths)
        projects[next(each for each in outermost_first if each in candidates)].append(place)
    depths = {}
    for members in projects.values():
        shared = posixpath.commonprefix([member.folder for member in members])
        depths.update(dict.fromkeys(members, len(shared)))
    return depths
