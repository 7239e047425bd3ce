// The filters of the explain page: problems by their outcome, and facts by their verdict.

const [outcome, verdict] = ["outcome", "verdict"].map((id) => document.getElementById(id));
const cards = [...document.querySelectorAll("[data-outcome]")];

outcome.onchange = verdict.onchange = () => {
  document.getElementById("problems").dataset.only = verdict.value;
  for (const card of cards) {
    card.hidden = !["", card.dataset.outcome].includes(outcome.value) || !["", ...card.dataset.tones.split(" ")].includes(verdict.value);
    if (verdict.value) for (const part of [card, ...card.querySelectorAll("details")]) part.open = true;
  }
  document.getElementById("matches").textContent = `${cards.filter((card) => !card.hidden).length} of ${cards.length} problems`;
};
