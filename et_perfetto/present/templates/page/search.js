// Finds tensors by any text that the page shows for them.

/** Case and spacing do not count, so `[1,16]` finds `[1, 16]`. */
const normalised = (text) => text.toLowerCase().replace(/[^\S\n]|·/g, "");

function searchableText(memory, box) {
  const size = formatSize(box.size);
  const groups = memory.colourings.map(({ legend, ofBoxes }) => legend.find(([, colour]) => colour === ofBoxes[box.index])?.[0]);
  const labels = [`${box.name} ${size}`, `${shortName(box)} ${size}`, caption(box), ...groups];
  const details = [`${formatNumber(box.size)} bytes`, box.size, box.address, box.kind, box.operator, box.source];
  return normalised([...labels, ...details].filter(Boolean).join("\n"));
}

/** Null when nothing is asked for. */
function findBoxes(memory, query) {
  const wanted = normalised(query);
  return wanted ? memory.boxes.filter((box) => (box.text ??= searchableText(memory, box)).includes(wanted)) : null;
}

/** Says how many were found, and in which maps. */
function searchCards(cards, query) {
  for (const card of cards) card.setFound(findBoxes(card.memory, query));
  const hit = cards.filter((card) => card.found?.size);
  const total = hit.reduce((sum, card) => sum + card.found.size, 0);
  document.getElementById("matches").textContent = cards[0].found ? `${formatNumber(total)} found` : "";
  document.getElementById("hits").replaceChildren(...hit.map((card) => {
    const link = element("a", "", `${formatNumber(card.found.size)} in ${card.memory.title}`);
    link.href = `#${card.section.id}`;
    return link;
  }));
}
