"""The paper's five rating criteria, as people and a judge are both given them."""

CRITERIA = (
    "Problem alignment",
    "Mechanistic specificity",
    "Intervention specificity",
    "Scientific plausibility",
    "Evidence faithfulness",
)
MEANINGS = (
    "it is about the problem that was set",
    "it says concretely how the effect comes about, not just that something improves",
    "it names something definite to do or use, such as a material, a process or a design",
    "it could be true, given what is known in the field",
    "it agrees with the evidence listed for the example",
)
SCALE = "from 1 (poor or absent) through 3 (acceptable) to 5 (strong)"

SCORER = "model_rated"


def key_of(criterion: str) -> str:
    """Its key in the judge's score."""
    return criterion.lower().replace(" ", "_")


MODEL_RATED = {f"{SCORER}_{key_of(criterion)}": criterion for criterion in CRITERIA}
"""The criterion behind each column that the judge fills."""
