// The flame graph by module: the whole on top, and under each frame what it is made of.

const LEAST_LABELLED = 24;

/** `start` is how much lies to the left of the frame, in the graph's unit. */
function readFrame([name, amount, text, colour, children], parent = null, start = 0) {
  const frame = { name, amount, text, colour, parent, start, depth: parent ? parent.depth + 1 : 0 };
  let next = start;
  frame.children = children.map((child) => {
    const read = readFrame(child, frame, next);
    next += read.amount;
    return read;
  });
  return frame;
}

const ancestry = (frame) => (frame ? [...ancestry(frame.parent), frame] : []);
/** The number of a block says little alone, so it is like `blocks.0`. */
const labelOf = ({ name, colour, parent }) => (colour === null && parent?.parent && /^\d+$/.test(name) ? `${labelOf(parent)}.${name}` : name);
const framesAt = (frame, depth) => (frame.depth === depth ? [frame] : frame.children.flatMap((child) => framesAt(child, depth)));

class FlameGraph {
  constructor(section, graphs) {
    Object.assign(this, { section, graphs, area: section.querySelector(".frames"), select: section.querySelector("select") });
    section.hidden = false;
    section.querySelector("[role=radiogroup]").onchange = () => this.showResource();
    this.select.onchange = () => this.showGraph();
    this.area.onkeydown = (event) => this.takeKey(event);
    this.area.onpointerleave = hideTooltip;
    this.showResource();
    // Drawing changes the height, which an observer of the area itself would report as a loop.
    new ResizeObserver(() => this.draw()).observe(section.querySelector(".choices"));
  }

  showResource() {
    const resource = this.section.querySelector("input:checked").value;
    this.offered = this.graphs.filter((graph) => graph.resource === resource);
    this.select.replaceChildren(...this.offered.map(({ root: [name] }) => element("option", "", name)));
    this.select.hidden = this.offered.length < 2;
    this.showGraph();
  }

  showGraph() {
    const graph = this.offered[this.select.selectedIndex];
    this.root = readFrame(graph.root);
    if (graph.isLowerBound) this.root.text = `at least ${this.root.text}`;
    this.section.querySelector(".caption").textContent = graph.caption;
    this.section.querySelector(".parts-key").replaceChildren(...legendEntries(graph.legend));
    this.zoomTo(this.root);
  }

  zoomTo(frame, current = frame) {
    this.zoomed = frame;
    hideTooltip();
    this.pick(current);
  }

  pick(frame) {
    if (!frame) return;
    this.current = frame;
    this.section.querySelector(".chosen").textContent = this.describe(frame);
    this.draw();
  }

  /** Like `blocks.0.mix › packed weights: 12.0 KiB, 3.1% of RAM`. */
  describe(frame) {
    const [root, ...path] = ancestry(frame), percent = 100 * frame.amount / root.amount;
    if (!path.length) return `${root.name}: ${root.text}`;
    const module = path.filter((each) => each.colour === null).map((each) => each.name).join(".");
    const names = [module, ...path.filter((each) => each.colour !== null).map((each) => each.name)].filter(Boolean);
    return `${names.join(" › ")}: ${frame.text}, ${percent < 0.1 ? "under 0.1" : percent.toFixed(1)}% of ${root.name}`;
  }

  takeKey(event) {
    const { current, zoomed } = this;
    const beside = (direction) => {
      const row = framesAt(zoomed, current.depth);
      return row[row.indexOf(current) + direction];
    };
    const action = {
      ArrowLeft: () => this.pick(beside(-1)),
      ArrowRight: () => this.pick(beside(1)),
      ArrowDown: () => this.pick(current.children[0]),
      ArrowUp: () => (current === zoomed ? this.zoomTo(current.parent ?? current) : this.pick(current.parent)),
      Enter: () => this.zoomTo(current),
      " ": () => this.zoomTo(current),
      Escape: () => this.zoomTo(zoomed.parent ?? zoomed, current),
      Home: () => this.zoomTo(this.root),
      0: () => this.zoomTo(this.root),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
    this.area.querySelector(".current").scrollIntoView({ block: "nearest" });
  }

  /** What is thinner than a pixel is left out, unless it leads to the picked frame. */
  draw() {
    const { zoomed, area } = this, pixels = area.clientWidth / zoomed.amount, leading = ancestry(this.current);
    const visible = (frame) => (frame.amount * pixels >= 1 || leading.includes(frame) ? [frame, ...frame.children.flatMap(visible)] : []);
    const frames = [...ancestry(zoomed.parent), ...visible(zoomed)];
    area.replaceChildren(...frames.map((frame) => this.box(frame, frame.amount * pixels >= LEAST_LABELLED)));
    area.style.setProperty("--rows", 1 + Math.max(...frames.map((frame) => frame.depth)));
  }

  box(frame, isLabelled) {
    const { zoomed } = this, isAbove = frame.depth < zoomed.depth, shown = isAbove ? zoomed : frame;
    const box = element("div", "frame", ...(isLabelled ? [labelOf(frame), frame.text] : []).map((text) => element("span", "", text)));
    box.classList.toggle("above", isAbove);
    box.classList.toggle("current", frame === this.current);
    box.style.setProperty("--depth", frame.depth);
    box.style.left = `${100 * (shown.start - zoomed.start) / zoomed.amount}%`;
    box.style.width = `${100 * shown.amount / zoomed.amount}%`;
    if (frame.colour !== null) Object.assign(box.style, { background: data.palette[frame.colour], color: data.textColours[frame.colour] });
    box.onclick = () => this.zoomTo(frame);
    box.onpointermove = (event) => event.pointerType === "touch" || showTooltip([this.describe(frame)], event);
    return box;
  }
}
