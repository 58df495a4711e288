// Makes the cards, and connects the controls that they share.

const cards = [...document.querySelectorAll(".arena")].map((section, index) => new MapCard(section, readMemory(data.maps[index])));
const refreshAll = () => cards.forEach((card) => card.refresh());

function connectControls() {
  const search = document.getElementById("search"), colour = document.getElementById("colour");
  document.querySelector("nav").hidden = false;
  search.oninput = () => searchCards(cards, search.value);
  search.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    // Or the same press would also click the hit that gets the focus.
    event.preventDefault();
    cards.find((card) => card.found?.size)?.goTo();
  };
  colour.onchange = () => {
    for (const card of cards) card.colouring = card.memory.colourings[colour.selectedIndex];
    refreshAll();
  };
  document.getElementById("more-maps")?.addEventListener("toggle", () => {
    // One that was unfolded to be visited is ready, and would lose the focus.
    for (const card of cards) if (!card.section.contains(document.activeElement)) card.refresh();
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => cards.forEach((card) => card.redraw()));
}

/** In a notebook's frame, the browser takes `#arena-2` to be a place in the notebook, and would load that instead. */
function followLinksInPlace() {
  document.addEventListener("click", (event) => {
    const target = event.target.closest("a")?.getAttribute("href");
    const card = cards.find(({ section }) => target === `#${section.id}`);
    if (!card) return;
    event.preventDefault();
    card.goTo();
  });
}

/** None of these tells the element under the pointer that the pointer has left. */
function dismissTooltips() {
  const dismiss = () => tooltip.hidden || cards.forEach((card) => card.hover([]));
  for (const type of ["scroll", "keydown", "blur", "pagehide"]) addEventListener(type, dismiss, { capture: true, passive: true });
}

if (cards.length) {
  connectControls();
  followLinksInPlace();
  dismissTooltips();
  refreshAll();
}
