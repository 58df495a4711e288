// Text from the model reaches the page only through textContent and the canvas.
const data = JSON.parse(document.getElementById("data").textContent);
const tooltip = document.getElementById("tooltip");
const search = document.getElementById("search");
const colouring = document.getElementById("colour");
const MOST_LISTED = 100;
const colourOf = (box) => data.palette[box.colours[colouring.selectedIndex]];

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function painted(className, colour) {
  const part = element("span", "", className);
  part.style.background = colour;
  return part;
}

function readBox([first, last, y, size, name, ...rest]) {
  const [shape, dtype, kind, module, operator, source] = rest.slice(0, 6).map((index) => data.strings[index]);
  const text = [name, shape, dtype, kind, module, operator, source].filter(Boolean).join("\n").toLowerCase();
  return { first, last, y, size, name, shape, dtype, kind, module, operator, source, text, address: rest[6], colours: rest[7] };
}

function unionOf(boxes) {
  let total = 0, reached = 0;
  for (const box of [...boxes].sort((a, b) => a.y - b.y)) {
    total += Math.max(0, box.y + box.size - Math.max(box.y, reached));
    reached = Math.max(reached, box.y + box.size);
  }
  return total;
}

function showTooltip(box, event) {
  tooltip.hidden = !box;
  if (!box) return;
  const lines = [
    `${formatSize(box.size)} (${box.size.toLocaleString("en")} bytes), ${box.kind}`,
    box.shape && `${box.dtype}${box.shape}`,
    `steps ${box.first} to ${box.last}${box.address ? `, at ${box.address}` : ""}`,
    box.operator, box.module, box.source,
  ];
  tooltip.replaceChildren(element("b", box.name), ...lines.filter(Boolean).map((line) => element("div", line)));
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4))}px`;
}

/** One arena's card: its map, the list beside it, and the pointer and keys. */
class ArenaCard {
  constructor(section, arena) {
    this.section = section;
    this.arena = { ...arena, boxes: arena.boxes.map(readBox) };
    this.map = new MapCanvas(section.querySelector("canvas"), this.arena);
    this.listen();
  }

  redraw() {
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => this.map.draw(colourOf, Boolean(search.value.trim())));
  }

  pick(step) {
    this.map.step = Math.max(this.arena.first_step, Math.min(this.arena.last_step, Math.floor(step)));
    this.refresh();
  }

  refresh() {
    const { arena, map: { step } } = this, searching = search.value.trim();
    const listed = arena.boxes.filter((box) => (searching ? box.matches : box.first <= step && step <= box.last));
    listed.sort((a, b) => b.size - a.size);
    const isPeak = step === arena.peak_step, count = `${listed.length.toLocaleString("en")} tensor${listed.length === 1 ? "" : "s"}`;
    const live = isPeak ? arena.peak_bytes : unionOf(listed);
    this.section.querySelector("h3").textContent = !arena.boxes.length ? "This input has no lifetimes"
      : searching ? `Found: ${count}` : `Live at ${isPeak ? "the peak" : `step ${step}`}: ${count}, ${formatSize(live)}`;
    const rest = listed.slice(MOST_LISTED), restBytes = rest.reduce((sum, box) => sum + box.size, 0);
    this.section.querySelector("ol").replaceChildren(
      ...listed.slice(0, MOST_LISTED).map((box) => this.item(box)),
      ...(rest.length ? [element("li", `${rest.length.toLocaleString("en")} more, ${formatSize(restBytes)}`)] : []),
    );
    this.redraw();
  }

  item(box) {
    const item = element("li"), name = element("b", box.name), share = painted("share", colourOf(box));
    const percent = 100 * box.size / (this.arena.peak_bytes || 1);
    share.style.width = `${Math.min(100, percent)}%`;
    const about = [box.shape && `${box.dtype}${box.shape}`, box.module || box.kind, box.source?.split(/[\\/]/).pop()];
    item.append(name, element("span", `${formatSize(box.size)} · ${percent.toFixed(0)}%`), element("small", about.filter(Boolean).join(" · ")), share);
    item.onpointermove = (event) => this.hover(box, event);
    item.onpointerleave = () => this.hover(null);
    item.onclick = () => this.zoomTo(box.first, box.last);
    return item;
  }

  hover(box, event) {
    showTooltip(box, event);
    if (box === this.map.hovered) return;
    this.map.hovered = box;
    this.redraw();
  }

  zoomTo(first, last) {
    const margin = Math.max(5, (last - first) / 4);
    this.map.zoom(first - margin, last + 1 + margin, 0, Infinity);
    this.redraw();
  }

  scale(around, factor) {
    const { left, right } = this.map.view;
    this.map.zoom(around - (around - left) * factor, around + (right - around) * factor);
    this.redraw();
  }

  listen() {
    const { map, arena } = this, { canvas } = map;
    let start = null;
    canvas.onpointerdown = (event) => {
      start = [event.offsetX, event.offsetY];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!start) return this.hover(map.boxAt(event.offsetX, event.offsetY), event);
      map.dragged = [...start, event.offsetX - start[0], event.offsetY - start[1]];
      this.redraw();
    };
    canvas.onpointerup = (event) => {
      if (!start) return;
      const [x0, x1] = [start[0], event.offsetX].sort((a, b) => a - b), [y0, y1] = [start[1], event.offsetY].sort((a, b) => a - b);
      start = map.dragged = null;
      if (x1 - x0 < 5) return this.pick(map.stepAt(x0));
      // A flat drag keeps the range of addresses.
      const addresses = y1 - y0 > 15 && map.bytesAt(y0) > map.view.bottom ? [map.bytesAt(y1), map.bytesAt(y0)] : [];
      map.zoom(map.stepAt(x0), map.stepAt(x1), ...addresses);
      this.redraw();
    };
    canvas.onpointercancel = () => { start = map.dragged = null; };
    canvas.onpointerleave = () => this.hover(null);
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.scale(map.stepAt(event.offsetX), Math.exp(Math.max(-1, Math.min(1, event.deltaY / 200))));
    }, { passive: false });
    canvas.onkeydown = (event) => ({
      ArrowLeft: () => this.pick(map.step - 1),
      ArrowRight: () => this.pick(map.step + 1),
      "+": () => this.scale(map.step + 0.5, 0.5),
      "-": () => this.scale(map.step + 0.5, 2),
    })[event.key]?.();
    this.section.querySelector(".zoom-peak").onclick = () => {
      this.zoomTo(arena.peak_step - 3, arena.peak_step + 3);
      this.pick(arena.peak_step);
    };
    canvas.ondblclick = this.section.querySelector(".reset").onclick = () => {
      map.zoom(-Infinity, Infinity, 0, Infinity);
      this.pick(arena.peak_step);
    };
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }
}

const cards = [...document.querySelectorAll(".arena")].map((section, index) => new ArenaCard(section, data.arenas[index]));

function update() {
  const wanted = search.value.trim().toLowerCase();
  let matches = 0;
  for (const card of cards) {
    for (const box of card.arena.boxes) matches += box.matches = box.text.includes(wanted);
    card.refresh();
  }
  document.getElementById("matches").textContent = wanted ? `${matches.toLocaleString("en")} found` : "";
  document.getElementById("legend").replaceChildren(...data.legends[colouring.selectedIndex].map(([name, index]) => {
    const entry = element("span", name);
    entry.prepend(painted("swatch", data.palette[index]));
    return entry;
  }));
}

if (cards.length) {
  search.oninput = colouring.onchange = update;
  matchMedia("(prefers-color-scheme: dark)").onchange = update;
  update();
}
