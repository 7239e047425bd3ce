// The navigation and the browser of problems. A problem is parsed only when shown.

const byId = (id) => document.getElementById(id);

const reading = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    document.querySelector(`nav a[href="#${target.id}"]`).ariaCurrent = isIntersecting ? "true" : null;
  }
}, { rootMargin: "-15% 0px -85%" });
for (const section of document.querySelectorAll("section")) reading.observe(section);

// The evidence for a claim may be folded away.
for (const link of document.querySelectorAll("a.more:not([data-problem])")) {
  const target = byId(link.hash.slice(1));
  link.onclick = () => { for (const part of [target, ...target.querySelectorAll("details.exhibit")]) part.open = true; };
}

const LEGEND = { good: "shown and recalled", plain: "shown, not recalled", warn: "recalled, though not shown", bad: "shown, but false or altered", absent: "not shown" };
const FAILURES = { empty: "no reply", blocked: "blocked by the provider", overflow: "too long for the model", error: "the request failed" };
const CONTROLS = ["query", "problem", "model", "replicate", "beside", "family"];
const BLANK = { subject: "", relation: "", object: "" };
const catalogue = JSON.parse(byId("catalogue").textContent);
const stored = [...document.querySelectorAll("script.problem")];
const wordPattern = new RegExp(`(${catalogue.word})`, "u");
const familyOf = (condition) => (condition.endsWith("+sampled") ? "sampled" : condition.split(/[:+]/)[0]);
const isBase = (condition) => ["none", "full"].includes(condition);
const texts = new Map();
let chosen = "full";

function offer(select, options) {
  const before = select.value;
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, `${value}` === before)));
}

function trialsOf(problem) {
  return problem.trials.map((row) => {
    const trial = Object.fromEntries(catalogue.columns.map((name, i) => [name, row[i]]));
    const [text, recalled] = problem.outputs[trial.output];
    const shown = new Set(problem.shown[trial.shown].split(" ").filter(Boolean).map(Number));
    const tone = (slot) => (recalled.includes(slot) ? ["warn", "good"] : ["absent", "plain"])[+shown.has(slot)];
    const scores = row.slice(catalogue.columns.length);
    const altered = (problem.altered[trial.condition] ?? []).map((i) => problem.edits[i]);
    return { ...trial, altered, condition: catalogue.conditions[trial.condition], text, recalled, tone, scores };
  });
}

function marked(trial, slotsByWord) {
  return trial.text.split(wordPattern).map((piece) => {
    const slots = (slotsByWord.get(piece) ?? []).filter((slot) => trial.recalled.includes(slot));
    if (!slots.length) return piece;
    const tone = slots.some((slot) => trial.tone(slot) === "good") ? "good" : "warn";
    const title = `Fact ${slots.map((slot) => slot + 1).join(", ")}`;
    return html("mark", { class: tone, title, "data-fact": slots.join(" ") }, piece);
  });
}

function showGraph(problem, trial) {
  const marks = problem.facts.map((_, slot) => ({
    slot,
    tone: trial?.tone(slot) ?? "absent",
    note: trial?.recalled.includes(slot) && (problem.leaked.includes(slot) ? "recalled; also in the question" : "recalled"),
  }));
  const isShown = (mark) => ["good", "plain"].includes(mark.tone);
  marks.sort((a, b) => isShown(b) - isShown(a));
  const altered = trial?.altered ?? [];
  drawGraph(byId("graph"), {
    facts: [...altered.map((edit) => ({ ...BLANK, ...problem.facts[edit.slot], ...edit })), ...marks.map(({ slot }) => problem.facts[slot])],
    marks: [...altered.map(({ slot, edit }) => ({ slot, tone: "bad", note: edit || "altered" })), ...marks],
    legend: LEGEND,
    anchors: problem.anchors,
  });
}

function describe(trial, slotsByWord) {
  const scores = catalogue.scores.map((label, i) => [label, trial.scores[i]]).filter(([, score]) => score !== null);
  const figures = [`${trial.n_facts} ${trial.n_facts === 1 ? "fact" : "facts"}`, `${trial.context_tokens} tokens`,
    ...scores.map(([label, score]) => `${label} ${score.toFixed(2)}`)];
  return [html("b", {}, trial.condition),
    trial.status !== "ok" && html("span", { class: "badge bad" }, FAILURES[trial.status] ?? trial.status),
    trial.altered.length > 0 && html("span", { class: "badge bad" }, `${trial.altered.length} false or altered`),
    trial.truncated && html("span", { class: "badge warn" }, "truncated"),
    html("span", { class: "note" }, figures.join(" · ")),
    html("span", { class: "text" }, marked(trial, slotsByWord)),
    trial.recalled.length > 0 && html("span", { class: "note" }, "Recalls facts",
      trial.recalled.map((slot) => html("span", { class: `badge ${trial.tone(slot)}`, "data-fact": slot }, `${slot + 1}`)))];
}

function showProblem() {
  const source = stored[byId("problem").value];
  for (const part of [document.querySelector(".explorer"), byId("gold"), byId("pair"), byId("place")]) part.hidden = !source;
  if (!source) return byId("question").replaceChildren("No problem has that text.");
  const problem = JSON.parse(source.textContent);
  const [model, replicate, family] = ["model", "replicate", "family"].map((id) => byId(id).value);
  const all = trialsOf(problem).filter((trial) => trial.model === +model && trial.replicate === +replicate);
  const trials = all.filter((trial) => !family || isBase(trial.condition) || familyOf(trial.condition) === family);
  byId("place").textContent = `Problem ${problem.id} · ${catalogue.models[model]} · replicate ${replicate}`;
  byId("question").textContent = problem.question;
  byId("gold").textContent = problem.answers.length ? `Gold answer: ${problem.answers.join(" | ")}` : "";
  const slotsByWord = new Map(Object.entries(problem.words));

  function choose(trial) {
    const other = all.find(({ condition }) => condition === byId("beside").value);
    const pair = trial && other && trial !== other ? [trial, other] : [];
    byId("pair").replaceChildren(...pair.map((own) => html("div", {}, describe(own, slotsByWord))));
    showGraph(problem, trial);
    rememberPlace();
  }

  const cards = trials.map((trial) => {
    const radio = html("input", { type: "radio", name: "output", value: trial.condition });
    radio.onchange = () => { chosen = trial.condition; choose(trial); };
    return html("label", { class: "output" }, radio, describe(trial, slotsByWord));
  });
  byId("outputs").replaceChildren(...(cards.length ? cards : ["This model has no such output for this problem."]));
  const index = Math.max(0, trials.findIndex((trial) => trial.condition === chosen));
  if (cards.length) cards[index].control.checked = true;
  choose(trials[index]);
  byId("outputs").scrollTop = cards[index]?.offsetTop ?? 0;
}

// The place is kept in the history, so that Back and a reload return to it.
function rememberPlace() {
  history.replaceState({ chosen, values: CONTROLS.map((id) => byId(id).value) }, "");
}

function returnToPlace() {
  const place = history.state;
  if (!place) return search();
  chosen = place.chosen;
  byId("query").value = place.values[0];
  offerProblems();
  CONTROLS.forEach((id, i) => { byId(id).value = place.values[i]; });
  showProblem();
}

// What a reader can see of a problem, and none of the names that store it.
function textOf(index) {
  if (!texts.has(index)) {
    const { id, question, answers, facts, edits, outputs } = JSON.parse(stored[index].textContent);
    const stated = [...facts, ...edits].map((f) => [f.subject, f.relation, f.object, f.description].filter(Boolean).join(" "));
    texts.set(index, [id, question, ...answers, ...stated, ...outputs.map(([text]) => text)].join("\n").toLowerCase());
  }
  return texts.get(index);
}

function offerProblems() {
  const query = byId("query").value.trim().toLowerCase();
  const options = catalogue.problems.map(([id, opening], i) => [i, `${id}: ${opening}`]);
  offer(byId("problem"), options.filter(([i]) => !query || textOf(i).includes(query)));
}

function search() {
  offerProblems();
  showProblem();
}

const families = [...new Set(catalogue.conditions.map(familyOf))].filter((name) => !isBase(name));
offer(byId("model"), catalogue.models.map((name, i) => [i, name]));
offer(byId("replicate"), catalogue.replicates.map((number) => [number, number]));
offer(byId("family"), [["", "all"], ...families.map((name) => [name, name])]);
offer(byId("beside"), [["", "nothing"], ...catalogue.conditions.map((name) => [name, name])]);
byId("beside").value = catalogue.conditions.includes("full") ? "full" : "";
for (const select of byId("browser").querySelectorAll("select")) select.onchange = showProblem;
for (const id of ["model", "replicate"]) byId(id).parentElement.hidden = byId(id).length < 2;
byId("query").oninput = search;
byId("query").form.onsubmit = () => false;
for (const link of document.querySelectorAll("a[data-problem]")) {
  link.onclick = (event) => {
    event.preventDefault();
    history.pushState(null, "", link.hash); // so that Back leads to the case, and the earlier problem
    byId("query").value = "";
    offerProblems();
    byId("problem").value = catalogue.problems.findIndex(([id]) => id === link.dataset.problem);
    byId("model").value = catalogue.models.indexOf(link.dataset.model);
    showProblem();
    byId("problems").scrollIntoView();
  };
}
linkFacts(byId("browser"));
byId("browser").hidden = !stored.length;
addEventListener("popstate", returnToPlace);
returnToPlace();
