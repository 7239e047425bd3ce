// Draws facts as a graph with a list below it. Data only ever becomes text nodes and attributes.

const NODE = { width: 110, height: 32, letters: 16 };
const GAP = { x: 48, y: 7 };
const SMALLEST_SCALE = 0.72; // a graph that would have to shrink further scrolls instead
const MOST_DRAWN = 24; // of more facts, those that play no part are only listed
const PAPER = { width: 950, height: 1150 }; // a larger drawing could not be read in print

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Lays a breadth-first spanning forest out from left to right with a row for each leaf, so that
// no two labels overlap however large the graph is. A root with many children puts some of its
// leaves on its left. Returns the nodes, by name, and the extent.
function layOut(facts, anchors, isDrawn) {
  const nodes = new Map();
  const node = (name) => nodes.get(name) ?? nodes.set(name, { name, neighbours: [] }).get(name);
  facts.forEach((fact, index) => {
    if (!isDrawn(index)) return;
    const [from, to] = [node(fact.subject), node(fact.kind || fact.object)];
    from.neighbours.push([to, index]);
    to.neighbours.push([from, index]);
    to.isObject = true;
  });
  const rank = (n) => anchors.includes(n.name) * 2e6 + !n.isObject * 1e6 + n.neighbours.length;
  let rows = 0;
  const place = (n) => {
    n.children.forEach(place);
    n.row = n.children.length ? (n.children[0].row + n.children.at(-1).row) / 2 : rows++;
  };
  for (const root of [...nodes.values()].sort((a, b) => rank(b) - rank(a))) {
    if (root.children) continue;
    const queue = [Object.assign(root, { column: 0, children: [] })];
    for (const parent of queue) {
      for (const [child, via] of parent.neighbours) {
        if (child.children) continue;
        parent.children.push(Object.assign(child, { column: parent.column + 1, children: [], via }));
        queue.push(child);
      }
    }
    const spare = root.children.length > 6 ? root.children.length >> 1 : 0;
    const left = root.children.filter((n) => !n.children.length).reverse().slice(0, spare).reverse();
    const top = rows;
    root.children = root.children.filter((n) => !left.includes(n));
    place(root);
    left.forEach((n, i) => Object.assign(n, { column: -1, row: (top + rows - left.length) / 2 + i }));
  }
  const first = Math.min(0, ...[...nodes.values()].map((n) => n.column));
  let width = 0;
  for (const n of nodes.values()) {
    n.x = 1 + (n.column - first) * (NODE.width + GAP.x);
    n.y = 1 + n.row * (NODE.height + GAP.y) + NODE.height / 2;
    width = Math.max(width, n.x + NODE.width + GAP.x / 2);
  }
  return { nodes, width, height: rows * (NODE.height + GAP.y) };
}

// A label as at most two lines that fit a node.
function wrapped(label) {
  const letters = [...label];
  const fit = /[\u2e80-\ud7af]/.test(label) ? NODE.letters >> 1 : NODE.letters;
  if (letters.length <= fit) return [label];
  const space = letters.lastIndexOf(" ", fit);
  const rest = letters.slice(space > 2 ? space + 1 : fit);
  const second = rest.length > fit ? [...rest.slice(0, fit - 1), "…"] : rest;
  return [letters.slice(0, space > 2 ? space : fit).join(""), second.join("")];
}

function drawNode(node, tone) {
  const lines = wrapped(node.name);
  const x = node.x + NODE.width / 2;
  return svg("g", { class: `node ${tone}` },
    svg("title", {}, node.name),
    svg("rect", { x: node.x, y: node.y - NODE.height / 2, width: NODE.width, height: NODE.height, rx: 7 }),
    lines.map((line, i) => svg("text", { x, y: node.y + (i - (lines.length - 1) / 2) * 13 }, line)));
}

// An edge leaves a node on the side that faces the other; within a column, it loops to the right.
function drawEdge(from, to, index, { slot, tone }, title) {
  const side = (a, b) => (a.column <= b.column ? 1 : -1);
  const port = (a, b) => a.x + (side(a, b) > 0 ? NODE.width : 0);
  const [x1, x2, away] = [port(from, to), port(to, from), side(to, from)];
  const [y1, y2] = from === to ? [from.y - 9, to.y + 9] : [from.y, to.y];
  // Only an edge of the spanning forest has a place for its number that no other can take: a
  // straight stretch beside the child.
  const [lead1, lead2] = [from, to].map((n) => (n.via === index ? GAP.x / 2 : 0));
  const [start, end] = [x1 + side(from, to) * lead1, x2 + away * (lead2 || 4)];
  const reach = lead1 + lead2 ? GAP.x * 0.3 : GAP.x * 0.6;
  const curve = `M${x1} ${y1}H${start}C${start + side(from, to) * reach} ${y1} ${end + away * reach} ${y2} ${end} ${y2}H${x2 + away * 4}`;
  const edge = svg("g", { class: `edge ${tone}`, "data-fact": slot },
    svg("title", {}, title),
    svg("path", { d: curve }),
    svg("path", { class: "arrow", d: `M${x2} ${y2}l${away * 7} -3.5v7z` }));
  if (lead1 + lead2) {
    const [x, y] = lead1 ? [x1 + side(from, to) * 15, y1] : [x2 + away * 15, y2];
    edge.append(svg("circle", { cx: x, cy: y, r: 8.5 }), svg("text", { x, y }, `${slot + 1}`));
  }
  return edge;
}

function listFact(fact, mark) {
  const link = fact.relation ? `${fact.relation}:` : "/";
  const lead = fact.object ? `${fact.subject} ${link}` : `${fact.subject || "Passage"}:`;
  return html("li", { class: mark.tone, "data-fact": mark.slot },
    html("b", {}, `${mark.slot + 1}`),
    html("span", {}, html("i", {}, `${lead} `), fact.object,
      fact.description && `${fact.object && " — "}${fact.description}`, " ",
      mark.note && html("span", { class: "badge" }, mark.note)));
}

// Highlights everything within `scope` that stands for the fact under the pointer.
function linkFacts(scope) {
  const numbers = (element) => element?.dataset.fact.split(" ") ?? [];
  scope.onpointerover = (event) => {
    const wanted = numbers(event.target.closest("[data-fact]"));
    for (const element of scope.querySelectorAll("[data-fact]")) {
      element.classList.toggle("lit", numbers(element).some((n) => wanted.includes(n)));
    }
  };
}

function drawGraph(container, { facts, marks, legend, anchors = [] }) {
  const isDrawn = (i) => facts[i].object && (facts.length <= MOST_DRAWN || marks[i].tone !== "absent");
  const { nodes, width, height } = layOut(facts, anchors, isDrawn);
  const title = (i) => `${marks[i].slot + 1}. ${facts[i].subject} ${facts[i].relation}: ${facts[i].object}`;
  const edges = facts.flatMap((fact, i) => !isDrawn(i) ? [] :
    drawEdge(nodes.get(fact.subject), nodes.get(fact.kind || fact.object), i, marks[i], title(i)));
  // A node has the state of whichever of its facts comes first in the legend.
  const toneOf = (n) => Object.keys(legend).find((tone) => n.neighbours.some(([, i]) => marks[i].tone === tone));
  const used = Object.entries(legend).filter(([tone]) => marks.some((mark) => mark.tone === tone));
  const label = `A graph of ${facts.length} facts, which are listed below it`;
  const drawing = svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    edges.sort((a, b) => a.childElementCount - b.childElementCount), // numbered ones on top
    [...nodes.values()].map((n) => drawNode(n, toneOf(n))));
  drawing.style.minWidth = `${width * SMALLEST_SCALE}px`;
  drawing.classList.toggle("large", width > PAPER.width || height > PAPER.height);
  const scrolling = (name, content) => html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": name }, content);
  container.replaceChildren(
    html("ul", { class: "legend" }, used.map(([tone, text]) => html("li", { class: tone }, text))),
    ...(nodes.size ? [scrolling("Graph", drawing)] : []),
    scrolling("Facts", html("ol", { class: "facts" }, facts.map((fact, i) => listFact(fact, marks[i])))));
}

function drawStored(graph) {
  nearView.unobserve(graph);
  drawGraph(graph, JSON.parse(graph.firstElementChild.textContent));
  linkFacts(graph);
  delete graph.dataset.lazy;
}

const nearView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting && "lazy" in target.dataset) drawStored(target);
}, { rootMargin: "100%" });
for (const graph of document.querySelectorAll(".graph[data-lazy]")) nearView.observe(graph);
