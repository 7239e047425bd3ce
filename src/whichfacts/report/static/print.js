// Paper cannot unfold or scroll: everything is opened and drawn, and a wide table gets small type.

let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const part of folded) part.open = true;
  for (const graph of document.querySelectorAll(".graph[data-lazy]")) drawStored(graph);
  for (const table of document.querySelectorAll("table")) table.style.setProperty("--columns", table.rows[0].cells.length);
});
addEventListener("afterprint", () => {
  for (const part of folded) part.open = false;
});
