"""How each operator is lowered.

A rule takes a `Builder` and then every argument of the operator, in the order of its schema. It gives a view of new
storage for each result, which need not have the result's type or strides, or it raises `Unsupported`.
"""

from . import (
    activations,
    attention,
    bags,
    convolutions,
    distances,
    draws,
    elementwise,
    grids,
    histograms,
    indexing,
    launched,
    movement,
    pads,
    products,
    reductions,
    sampling,
    scaled,
    scans,
    sorting,
    special,
    windows,
)
from .table import RULES

__all__ = [
    "RULES",
    "activations",
    "attention",
    "bags",
    "convolutions",
    "distances",
    "draws",
    "elementwise",
    "grids",
    "histograms",
    "indexing",
    "launched",
    "movement",
    "pads",
    "products",
    "reductions",
    "sampling",
    "scaled",
    "scans",
    "sorting",
    "special",
    "windows",
]
