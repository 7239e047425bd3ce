// On a narrow screen, the contents unfold from a button.

const contents = document.querySelector("nav button");
document.querySelector("nav").onclick = ({ target }) => {
  contents.ariaExpanded = target === contents && contents.ariaExpanded !== "true";
};
