"""What an output is scored on."""

SHOWN = ("trr", "rfs", "ktc")
REFERENCE = ("trr_ref", "rfs_ref", "ktc_ref")
GOLD = ("answer_match", "answer_f1", "answer_sim")
USAGE = (*SHOWN, *REFERENCE, "novel_ref", *GOLD)
"""What tells whether a graph was used."""
EDITS = ("distance", "ktc_ref", "answer_match")
"""What tells whether a change to the graph changed the output."""
