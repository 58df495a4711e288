// Finds tensors by any text that the page shows for them.

/** Case does not count, nor does spacing unless it parts two numbers. So `[1,16]` finds `[1, 16]`. */
const normalised = (text) => text.toLowerCase().replace(/(\d)[^\S\n]+(?=\d)|[^\S\n]|·/g, (_, digit) => (digit ? `${digit} ` : ""));

function searchableText(memory, box) {
  const size = formatSize(box.size);
  const groups = memory.colourings.map(({ legend, ofBoxes }) => legend.find(([, colour]) => colour === ofBoxes[box.index])?.[0]);
  const labels = [`${box.name} ${size}`, `${shortName(box)} ${size}`, caption(box), ...groups];
  const details = [`${formatNumber(box.size)} bytes`, box.size, box.address, box.kind, box.operator, box.type, box.module, box.source];
  return normalised([...labels, ...details].filter(Boolean).join("\n"));
}

/** From the best down: its name, its name in short, whole words and numbers of any text, and a part of any. */
function rankOf(box, wanted, wholeWords) {
  if (normalised(box.name) === wanted) return 0;
  if (normalised(shortName(box)) === wanted) return 1;
  return wholeWords.test(box.text) ? 2 : 3;
}

/** The rank of each box that is found, best first and then largest. Null when nothing is asked for. */
function findBoxes(memory, query) {
  const wanted = normalised(query);
  if (!wanted) return null;
  const wholeWords = new RegExp(`(^|[^a-z\\d])${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(?![a-z\\d])`);
  const hits = memory.boxes.filter((box) => (box.text ??= searchableText(memory, box)).includes(wanted));
  const ranked = hits.map((box) => [box, rankOf(box, wanted, wholeWords)]);
  return new Map(ranked.sort(([a, rankA], [b, rankB]) => rankA - rankB || b.size - a.size));
}

/** The cards that have a hit, that with the best first. */
function cardsWithHits(cards) {
  const best = (card) => card.found.values().next().value;
  return cards.filter((card) => card.found?.size).sort((a, b) => best(a) - best(b));
}

/** Says how many were found, and in which maps. */
function searchCards(cards, query) {
  for (const card of cards) card.setFound(findBoxes(card.memory, query));
  const hit = cardsWithHits(cards);
  const total = hit.reduce((sum, card) => sum + card.found.size, 0);
  document.getElementById("matches").textContent = cards[0].found ? `${formatNumber(total)} found` : "";
  document.getElementById("hits").replaceChildren(...hit.map((card) => {
    const link = element("a", "", `${formatNumber(card.found.size)} in ${card.memory.title}`);
    link.href = `#${card.section.id}`;
    return link;
  }));
}
