// Charts: a legend hides its series, and a tap, the pointer or the arrow keys read out a point.

for (const panel of document.querySelectorAll(".panel")) {
  for (const button of panel.querySelectorAll(".legend button")) {
    button.onclick = () => {
      const hide = button.getAttribute("aria-pressed") === "true";
      button.setAttribute("aria-pressed", !hide);
      for (const mark of panel.querySelectorAll(`[data-series="${button.value}"]`)) mark.classList.toggle("off", hide);
    };
  }
  const plot = panel.querySelector(".plot");
  const points = () => [...plot.querySelectorAll(".point")].filter((point) => !point.closest(".off"));
  const readOut = (point) => {
    plot.querySelector(".lit")?.classList.remove("lit");
    point?.classList.add("lit");
    panel.querySelector(".readout").textContent = point?.querySelector("title").textContent ?? "";
  };
  plot.onpointerdown = plot.onpointermove = (event) => {
    const away = (point) => {
      const { x, y, width, height } = point.querySelector("path").getBoundingClientRect();
      return Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
    };
    readOut(points().map((point) => [away(point), point]).sort(([a], [b]) => a - b)[0]?.[1]);
  };
  plot.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const all = points();
    const at = all.findIndex((point) => point.matches(".lit"));
    readOut(all.at(at < 0 ? Math.min(step, 0) : (at + step) % all.length));
  };
}
