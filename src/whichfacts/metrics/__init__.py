"""What an output is scored on."""

from whichfacts.metrics.catalogue import COSINES, JUDGEMENTS, LEXICAL, Metric

METRICS: dict[str, Metric] = {metric.name: metric for metric in (*LEXICAL, *COSINES, *JUDGEMENTS)}

SHOWN = ("trr", "rfs", "ktc")
REFERENCE = ("trr_ref", "rfs_ref", "ktc_ref")
GOLD = ("correct", "answer_match", "answer_f1", "answer_sim")
USAGE = (*SHOWN, *REFERENCE, "novel_ref", *GOLD)
"""What tells whether a graph was used."""
EDITS = ("distance", "ktc_ref", "answer_match")
"""What tells whether a change to the graph changed the output."""
PLACED = (*USAGE, "novel", "mech_int", "adopted", "d_sem", "answer_set_f1", "agrees")
"""What has a place of its own in the analysis. Any other score is tested in every family."""
