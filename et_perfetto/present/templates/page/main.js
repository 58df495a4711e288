// Makes the maps' cards and the flame graph, and connects the controls that the cards share.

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
    cardsWithHits(cards)[0]?.goTo();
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
    const link = event.target.closest("a");
    const card = cards.find(({ section }) => link?.getAttribute("href") === `#${section.id}`);
    if (!card) return;
    event.preventDefault();
    card.goTo(card.memory.conflicts[link.dataset.conflict]);
  });
}

/** A browser takes what lies under the search bar to be in sight. It scrolls after this event, so this waits a frame. */
function keepFocusClearOfSearchBar() {
  const bar = document.querySelector("nav");
  document.getElementById("maps").addEventListener("focusin", ({ target }) => {
    const followsBar = bar.compareDocumentPosition(target) === Node.DOCUMENT_POSITION_FOLLOWING;
    if (!followsBar || !target.matches(":focus-visible")) return;
    requestAnimationFrame(() => {
      const covered = Math.max(0, bar.getBoundingClientRect().bottom) + 4 - target.getBoundingClientRect().top;
      if (covered > 0) scrollBy(0, -covered);
    });
  });
}

/** None of these tells the element under the pointer that the pointer has left. */
function dismissTooltips() {
  const dismiss = () => {
    if (!tooltip.hidden) cards.forEach((card) => card.hover([]));
    hideTooltip();
  };
  for (const type of ["scroll", "keydown", "blur", "pagehide"]) addEventListener(type, dismiss, { capture: true, passive: true });
}

if (cards.length) {
  connectControls();
  followLinksInPlace();
  keepFocusClearOfSearchBar();
  refreshAll();
}
if (data.flames.length) new FlameGraph(document.getElementById("flame"), data.flames);
dismissTooltips();
