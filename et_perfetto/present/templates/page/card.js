// One map's card: what is picked, found and pointed at, and the parts that show it.

class MapCard {
  constructor(section, memory) {
    Object.assign(this, { section, memory, step: memory.peakStep, colouring: memory.colourings[0] });
    // `found` is a set of boxes during a search. `hovered` and `picked` hold boxes and conflicts.
    Object.assign(this, { found: null, hovered: [], picked: [], dragged: null, awaitsFrame: false });
    this.part(".still").remove();
    this.part(".panes").hidden = false;
    this.canvas = this.part("canvas");
    this.view = new MapView(memory);
    this.painter = new MapPainter(this.canvas, memory, this.view);
    this.list = new AreaList(this);
    for (const listen of [listenToPointer, listenToWheel, listenToKeys, listenToButtons]) listen(this);
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  part(selector) { return this.section.querySelector(selector); }

  /** A program can have hundreds of maps. Those that are folded away wait until they are unfolded. */
  get isFolded() { return Boolean(this.section.closest("details:not([open])")); }

  /** Draws in the next frame, once however often it is asked, and as the card is by then. */
  redraw() {
    if (this.awaitsFrame) return;
    this.awaitsFrame = true;
    requestAnimationFrame(() => {
      this.awaitsFrame = false;
      if (this.isFolded || !this.canvas.clientWidth) return;
      const { canvas, step, found, dragged, view: { steps, bytes } } = this;
      this.painter.draw({ step, found, dragged, colours: this.colouring.ofBoxes, pointedAt: [...this.picked, ...this.hovered] });
      canvas.classList.toggle("pans-vertically", bytes.isZoomed);
      canvas.dataset.steps = `${Math.floor(steps.from)} ${Math.ceil(steps.to) - 1}`;
    });
  }

  /** Makes the legend, the list and the map agree with the card's state. */
  refresh() {
    if (this.isFolded) return;
    const entries = this.colouring.legend.map(([name, colour]) => element("span", "", painted("swatch", data.palette[colour]), name));
    this.part(".legend").replaceChildren(...entries);
    const boxes = this.listedBoxes().sort((a, b) => b.size - a.size);
    this.list.show(this.listHeading(boxes), this.found ? boxes : [...this.memory.conflicts, ...boxes]);
    this.hover([]);
    this.redraw();
  }

  listedBoxes() {
    return this.found ? [...this.found] : this.memory.boxes.filter((box) => isLiveAt(box, this.step));
  }

  listHeading(boxes) {
    const { memory, step } = this, count = countOf(boxes.length, "tensor");
    if (!memory.boxes.length) return "This input tells only how many bytes are live, and not which tensors";
    if (this.found) return `Found: ${count}`;
    if (step === memory.peakStep) return `Live at the peak: ${count}, ${formatSize(memory.peakBytes)}`;
    return `Live at ${stepLabel(memory, step)}: ${count}, ${formatSize(unionOf(boxes))}`;
  }

  /** On a conflict, a tensor that merely lies under it would be taken for a part of it. */
  areasAt({ x, y }, reach) {
    const conflicts = this.view.areasAt(this.memory.conflicts, x, y, reach);
    return conflicts.length ? conflicts : this.view.areasAt(this.memory.boxes, x, y, reach);
  }

  /** A finger cannot hover, so a tooltip that it raised would stay. */
  hover(areas, event) {
    const shown = event?.pointerType === "touch" ? [] : areas;
    if (shown.length) showTooltip(describe(this.memory, shown), event);
    else hideTooltip();
    if (shown.length === this.hovered.length && shown.every((area) => this.hovered.includes(area))) return;
    this.hovered = shown;
    this.redraw();
  }

  pick(areas) {
    this.picked = areas;
    if (areas.length && !this.view.shows(areas[0])) this.view.reveal(areas[0]);
    this.part(".picked").replaceChildren(...describe(this.memory, areas));
    this.list.mark(areas);
    this.redraw();
  }

  pickStep(step) {
    this.step = clamp(Math.floor(step), this.memory.firstStep, this.memory.lastStep);
    this.view.steps.reveal(this.step, this.step + 1);
    this.pick(this.picked.filter((area) => isLiveAt(area, this.step)));
    this.refresh();
  }

  /** The next listed tensor up the map for 1, and down it for -1. */
  pickNeighbour(direction) {
    const boxes = this.listedBoxes().sort((a, b) => direction * (a.y - b.y || a.index - b.index));
    const next = boxes[boxes.indexOf(this.picked[0]) + 1];
    if (next) this.pick([next]);
  }

  /** Around the picked step, or the middle of the view if that is out of sight. Zooming out also widens the offsets. */
  zoom(factor) {
    const { steps, bytes } = this.view;
    steps.scale(steps.overlaps(this.step, this.step + 1) ? this.step + 0.5 : steps.middle, factor);
    if (factor > 1) bytes.scale(bytes.middle, factor);
    this.redraw();
  }

  zoomToPeak() {
    const { peakStep } = this.memory;
    this.view.reset();
    this.view.steps.show(peakStep - 8, peakStep + 9);
    this.pickStep(peakStep);
  }

  reset() {
    this.view.reset();
    this.pick([]);
    this.pickStep(this.memory.peakStep);
  }

  /** A view that was zoomed away from every hit widens again. */
  setFound(boxes) {
    this.found = boxes && new Set(boxes);
    if (boxes?.length && !boxes.some((box) => this.view.shows(box))) this.view.reset();
    this.pick([]);
    this.refresh();
  }

  /** Unfolds the card and scrolls to it. During a search, the focus goes to its largest hit. */
  goTo() {
    this.section.closest("details")?.setAttribute("open", "");
    this.refresh();
    this.section.scrollIntoView();
    this.section.focus({ preventScroll: true });
    if (this.found) this.list.focusFirst();
  }
}
