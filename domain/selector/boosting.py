"""The only use of scikit-learn: it grows the trees, which are then copied out as numbers."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from ...ledger.errors import InputError


def installed_version() -> str | None:
    """Return the version of scikit-learn, or None if it is not installed."""
    try:
        return import_module("sklearn").__version__
    except ImportError:
        return None


def grow(
    samples: Sequence[tuple[Sequence[float], float]], settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Return one ensemble as plain data."""
    if installed_version() is None:
        raise InputError(
            "fitting boosted trees needs scikit-learn; install evalledger with its gbdt extra"
        )
    if len(samples) < 2:
        raise InputError("boosted trees need two training tasks per family; discover more")
    regressor = import_module("sklearn.ensemble").GradientBoostingRegressor(
        loss="squared_error", **settings
    )
    regressor.fit([features for features, _ in samples], [target for _, target in samples])
    return {
        "initial_value": regressor.init_.constant_.item(),
        "learning_rate": settings["learning_rate"],
        "trees": [_arrays(stage[0].tree_) for stage in regressor.estimators_],
    }


def _arrays(tree: Any) -> dict[str, Any]:
    return {
        "children_left": tree.children_left.tolist(),
        "children_right": tree.children_right.tolist(),
        "features": tree.feature.tolist(),
        "thresholds": tree.threshold.tolist(),
        "values": tree.value.ravel().tolist(),
    }
