"""The steps that conditions are made of.

A step is a pure function `(context, corpus, *arguments) -> context`. Its annotations are its
grammar: `conditions` parses and checks the arguments from them.
"""

from collections.abc import Callable

from whichfacts.core.context import Context
from whichfacts.core.steps import corruptions, real_graphs, subsets, wording

STEPS: dict[str, Callable[..., Context]] = {
    "none": subsets.none,
    "full": subsets.full,
    "sparse": subsets.sparse,
    "medium": subsets.medium,
    "dense": wording.dense,
    "t1": wording.coarse,
    "t3": wording.rich,
    "2hop": subsets.two_hop,
    "full_path": subsets.full_path,
    "random": corruptions.random_graph,
    "shuffled": corruptions.shuffled,
    "targeted": subsets.targeted,
    "entity_only": wording.entity_only,
    "relation_skeleton": wording.relation_skeleton,
    "keep": subsets.keep,
    "remove": subsets.remove,
    "knockout": subsets.knockout,
    "knockout_role": subsets.knockout_role,
    "contradiction": corruptions.contradiction,
    "heldout": subsets.heldout,
    "renamed": real_graphs.renamed,
    "distractors": real_graphs.distractors,
    "sampled": wording.sampled,
}
