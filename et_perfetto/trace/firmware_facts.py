"""Spells the pools of firmware, and what its log says, as the messages in et_perfetto.proto."""

from collections.abc import Iterator

from ..model.assumptions import App
from ..model.ram import MethodRam, Prediction
from .arguments import Fields


def of_prediction(prediction: Prediction) -> Iterator[tuple[str, dict[str, Fields]]]:
    """The name and the argument of each slice."""
    for method in prediction.methods:
        for fields in _pools(method, prediction.assumptions.app):
            yield fields["macro"], {"et_pool": fields}
        for fields in _runner_figures(method, prediction):
            yield fields["name"], {"et_runner_figure": fields}
    if prediction.failure:
        yield "failed run", {"et_failed_run": prediction.failure._asdict()}


def _pools(method: MethodRam, app: App) -> Iterator[Fields]:
    zephyrs = {each.kind: each for each in method.pools.get(App.ZEPHYR, ()) if each.is_kconfig}
    for pool in method.pools.get(app, ()):
        twin = zephyrs.get(pool.kind)
        yield {
            "method": method.name,
            "macro": pool.setting,
            "size_bytes": pool.size.size,
            "basis": pool.size.basis.label,
            "cause": pool.size.cause,
            "kconfig": twin.definition(twin.size.size) if twin and twin.size.size is not None else None,
        }


def _runner_figures(method: MethodRam, prediction: Prediction) -> Iterator[Fields]:
    pools = method.pools.get(prediction.assumptions.app, ())
    predicted = {name: figure.size for pool in pools for name, figure in pool.parts.items()}
    measured = prediction.measured if method.name == prediction.measured_method else {}
    for name in dict.fromkeys([*predicted, *measured]):
        sizes = {"predicted_bytes": predicted.get(name), "measured_bytes": measured.get(name)}
        yield {"method": method.name, "name": name, **sizes}
