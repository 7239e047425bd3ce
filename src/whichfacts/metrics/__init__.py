"""What an output is scored on. A new metric is a module with `METRICS`, named in `_MODULES`."""

from importlib import import_module

from whichfacts.metrics.metric import Metric

_MODULES = ("lexical", "cosines", "judgements")
METRICS: dict[str, Metric] = {
    metric.name: metric
    for module in _MODULES
    for metric in import_module(f"{__name__}.{module}").METRICS
}

SHOWN = ("trr", "rfs", "ktc")
REFERENCE = ("trr_ref", "rfs_ref", "ktc_ref")
GOLD = ("correct", "answer_match", "answer_f1", "answer_sim")
USAGE = (*SHOWN, *REFERENCE, "novel_ref", *GOLD)
"""What tells whether a graph was used."""
EDITS = ("distance", "ktc_ref", "answer_match")
"""What tells whether a change to the graph changed the output."""
PLACED = (*USAGE, "novel", "mech_int", "adopted", "d_sem", "answer_set_f1", "agrees")
"""What has a place of its own in the analysis. Any other score is tested in every family."""
