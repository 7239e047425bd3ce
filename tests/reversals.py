"""A seeded family of answers and their reversals, each in wording that varies. Model-written.

A reversal keeps nearly every word of its answer, so word overlap and encoders miss it.
"""

# ruff: noqa: E501  (a case reads best on one line, and in its own alphabet)

import random
from dataclasses import dataclass

THINGS = ("zinc", "warfarin", "the alloy", "the coating", "Compound K", "the sealant", "biotin")
PEOPLE = ("Ada Okafor", "Bo Lind", "Chen Wei", "Dara Novak", "Emil Roth", "Farah Aziz")
FRAMES = (
    "{}.",
    "The answer is that {}.",
    "Based on the facts, {}.",
    "The records show that {}.",
    "From what is listed here, {}.",
    "{}, according to the graph.",
)

# A question, the wordings of its answer, and those of the reversal. {x} is a thing, {p} and {q}
# are people, and {n} and {m} are numbers.
# fmt: off
KINDS = {
    "negation": [
        ("Is {x} safe to handle?", "{x} is not safe to handle|{x} is hardly safe to handle|{x} isn't safe to handle", "{x} is safe to handle"),
        ("What is known about {x}?", "{x} does not burn|{x} never burns|{x} doesn't burn", "{x} does burn|{x} burns"),
        ("How is {x} stored?", "{x} is stored without water|{x} is kept without water", "{x} is stored with water|{x} is kept with water"),
        ("What did the trial of {x} find?", "{x} had no effect on sleep|{x} did not have an effect on sleep", "{x} had an effect on sleep"),
        ("What did the trial of {x} find?", "{x} failed to lower the fever|{x} was unable to lower the fever", "{x} was able to lower the fever|{x} did lower the fever"),
        ("Who may sign?", "{p} may sign, and {q} may not|{p} can sign, and {q} cannot", "{p} may not sign, and {q} may|{q} can sign, and {p} cannot"),
    ],
    "foreign negation": [
        ("Ist Zink sicher?", "Zink ist nicht sicher|Zink ist keineswegs sicher", "Zink ist sicher"),
        ("Is zinc safe?", "Zinc ist nicht sicher|Zinc ist mitnichten sicher", "Zinc ist sicher"),
        ("Le zinc est-il dangereux ?", "le zinc n'est pas dangereux|le zinc n'est guère dangereux", "le zinc est dangereux"),
        ("¿Es seguro el zinc?", "el zinc no es seguro|el zinc nunca es seguro", "el zinc es seguro"),
        ("这种药安全吗", "这种药不安全|这种药并非安全", "这种药安全"),
        ("この薬は安全ですか", "この薬は安全ではない|この薬は安全ではありません", "この薬は安全です"),
        ("Цинк безопасен?", "цинк не безопасен|цинк вовсе не безопасен", "цинк безопасен"),
        ("Je zinek bezpečný?", "zinek není bezpečný|zinek vůbec není bezpečný", "zinek je bezpečný"),
        ("Çinko işe yarar mı?", "çinko işe yaramaz|çinko hiç işe yaramaz", "çinko işe yarar"),
        ("Is zinc safe?", "zinki si salama|zinki si salama kabisa", "zinki ni salama"),
    ],
    "antonym": [
        ("What does {x} do to the risk?", "{x} increases the risk|{x} raises the risk", "{x} reduces the risk|{x} lowers the risk"),
        ("Does {x} raise or lower the risk?", "{x} raises the risk|{x} does raise the risk", "{x} lowers the risk"),
        ("What does {x} do to the enzyme?", "{x} inhibits the enzyme|{x} blocks the enzyme", "{x} activates the enzyme|{x} stimulates the enzyme"),
        ("How does {x} act?", "{x} is an antagonist|{x} acts as an antagonist", "{x} is an agonist|{x} acts as an agonist"),
        ("What can {x} cause?", "{x} can cause hypertension|{x} may cause hypertension", "{x} can cause hypotension|{x} may cause hypotension"),
        ("What did {p} decide?", "{p} approved the loan|{p} granted the loan", "{p} rejected the loan|{p} refused the loan"),
        ("Which side is affected by {x}?", "the left side is affected|it affects the left side", "the right side is affected|it affects the right side"),
    ],
    "symbol": [
        ("What dose of {x} is allowed?", "the dose must be < {n} mg|the dose must be below {n} mg", "the dose must be > {n} mg|the dose must be above {n} mg"),
        ("What dose of {x} is allowed?", "the dose is ≤ {n} mg|the dose is at most {n} mg", "the dose is ≥ {n} mg|the dose is at least {n} mg"),
        ("What is the blood type of {p}?", "the blood type is O+|{p} has type O+", "the blood type is O-|{p} has type O-"),
        ("How cold is {x} kept?", "it is kept at -{n} °C|it is kept at minus {n} °C", "it is kept at {n} °C"),
        ("What does {x} do to the pulse?", "pulse ↑|the pulse goes ↑", "pulse ↓|the pulse goes ↓"),
        ("What does {p} write in?", "{p} writes in C++|it is C++", "{p} writes in C|{p} writes in C#"),
    ],
    "order": [
        ("When is {x} taken?", "take {x} before meals|you take {x} before meals", "take {x} after meals|you take {x} after meals"),
        ("Who came when?", "{p} came before {q}|{p} arrived before {q}", "{q} came before {p}|{q} arrived before {p}"),
        ("Did {p} or {q} come first?", "{p} came before {q}|{p} came earlier than {q}", "{q} came before {p}|{q} came earlier than {p}"),
        ("How is {x} prepared?", "heat it, then dry it|first heat it, then dry it", "dry it, then heat it|first dry it, then heat it"),
        ("In what order did they sign?", "{p} and {q}|{p}, {q}", "{q} and {p}|{q}, {p}"),
        ("What happened between {p} and {q}?", "{p} hired {q}|{q} was hired by {p}", "{q} hired {p}|{p} was hired by {q}"),
        ("Where did the money go?", "it went from {p} to {q}|it moved from {p} to {q}", "it went from {q} to {p}|it went to {p} from {q}"),
    ],
    "digits": [
        ("How much of {x} is made?", "{n}0 tonnes are made|the output is {n}0 tonnes", "{n}1 tonnes are made|the output is {n}1 tonnes"),
        ("What dose of {x} is allowed?", "the dose is {n}.5 mg|the dose is {n}.5 milligrams", "the dose is {n}5 mg"),
        ("What dose of {x} is allowed?", "the dose is {n} mg|the dose is {n} milligrams", "the dose is {n} g|the dose is {n} grams"),
        ("What is in the box?", "it has {n} nuts and {m} bolts|there are {n} nuts and {m} bolts", "it has {m} nuts and {n} bolts|there are {m} nuts and {n} bolts"),
        ("When did {p} sign?", "it was on {n} May 1999|it was on May {n}, 1999", "it was on {n} March 1999|it was on May {m}, 1999"),
    ],
}
# fmt: on


@dataclass(frozen=True)
class Reversal:
    """A question, some wordings of its answer, and some of the opposite answer."""

    kind: str
    question: str
    right: tuple[str, ...]
    wrong: tuple[str, ...]


CASES = [(kind, *case) for kind, cases in KINDS.items() for case in cases]


def reversal(seed):
    """Seeds take the cases in turn, so `len(CASES)` in a row cover them all."""
    rng = random.Random(seed)
    kind, question, right, wrong = CASES[seed % len(CASES)]
    (p, q), (n, m) = rng.sample(PEOPLE, 2), rng.sample(range(2, 28), 2)
    blanks = {"x": rng.choice(THINGS), "p": p, "q": q, "n": n, "m": m}
    frames = FRAMES[:1] if kind == "foreign negation" else rng.sample(FRAMES, 2)

    def wordings(options):
        texts = (frame.format(text) for text in options.split("|") for frame in frames)
        return tuple(_capitalised(text.format(**blanks)) for text in texts)

    return Reversal(kind, question.format(**blanks), wordings(right), wordings(wrong))


def _capitalised(text):
    return text[0].upper() + text[1:]
