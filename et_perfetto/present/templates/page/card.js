// One map's card: what is picked, found and pointed at, and the parts that show it.

class MapCard {
  constructor(section, memory) {
    Object.assign(this, { section, memory, step: memory.peakStep, colouring: memory.colourings[0] });
    // `listing` is "step", "found" or "conflicts". During a search, `found` has the rank of each box that it found.
    // `hovered` and `picked` hold boxes and conflicts.
    Object.assign(this, { listing: "step", found: null, hovered: [], picked: [], dragged: null, awaitsFrame: false });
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
      const isListed = this.listing === "found" ? (box) => found.has(box) : (box) => isLiveAt(box, step);
      const pointedAt = [...this.picked, ...this.hovered];
      this.painter.draw({ step, found, isListed, dragged, pointedAt, colours: this.colouring.ofBoxes });
      canvas.classList.toggle("pans-vertically", bytes.isZoomed);
      canvas.dataset.steps = `${Math.floor(steps.from)} ${Math.ceil(steps.to) - 1}`;
    });
  }

  /** Makes the legend, the list and the map agree with the card's state. */
  refresh() {
    if (this.isFolded) return;
    this.part(".legend").replaceChildren(...legendEntries(this.colouring.legend));
    const areas = this.listedAreas(), back = this.part(".to-hits");
    this.list.show(this.listHeading(areas), areas);
    back.hidden = this.listing === "found" || !this.found?.size;
    back.textContent = `Back to the ${formatNumber(this.found?.size ?? 0)} found`;
    this.hover([]);
    this.redraw();
  }

  listedAreas() {
    const { memory, step } = this;
    if (this.listing === "found") return [...this.found.keys()];
    if (this.listing === "conflicts") return memory.conflicts;
    const live = (areas) => areas.filter((area) => isLiveAt(area, step));
    return [...live(memory.conflicts), ...live(memory.boxes).sort((a, b) => b.size - a.size)];
  }

  listHeading(areas) {
    const { memory, step } = this, conflicts = areas.filter((area) => area.problem);
    const tensors = countOf(areas.length - conflicts.length, "tensor");
    if (this.listing === "found") return `Found: ${tensors}`;
    if (this.listing === "conflicts") return `In all: ${countConflicts(conflicts)}`;
    const place = step === memory.peakStep ? "the peak" : stepLabel(memory, step);
    const facts = [memory.boxes.length && tensors, liveSizeAt(memory, step), countConflicts(conflicts)];
    return `Live at ${place}: ${facts.filter(Boolean).join(", ")}`;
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

  /** What was picked stays so only if it is live there and in sight, or it would pull the view back to itself. */
  pickStep(step) {
    this.listing = "step";
    this.step = clamp(Math.floor(step), this.memory.firstStep, this.memory.lastStep);
    this.view.steps.reveal(this.step, this.step + 1);
    this.pick(this.picked.filter((area) => isLiveAt(area, this.step) && this.view.shows(area)));
    this.refresh();
  }

  get showsStep() { return this.view.steps.overlaps(this.step, this.step + 1); }

  /** Keys go on from what is in sight. So once the view has left the picked step, they start at its middle. */
  moveStep(by) {
    this.pickStep(this.showsStep ? this.step + by : this.view.steps.middle);
  }

  /** The next listed tensor up the map for 1, and down it for -1. */
  pickNeighbour(direction) {
    if (this.listing === "conflicts" || (this.listing === "step" && !this.showsStep)) this.moveStep(0);
    const boxes = this.listedAreas().filter((area) => !area.problem).sort((a, b) => direction * (a.y - b.y || a.index - b.index));
    const [from] = this.picked, inSight = (box) => this.view.shows(box);
    const next = boxes.includes(from) && inSight(from) ? boxes[boxes.indexOf(from) + 1] : boxes.find(inSight) ?? boxes[0];
    if (next) this.pick([next]);
  }

  /** Around the picked step, or the middle of the view if that is out of sight. Zooming out also widens the offsets. */
  zoom(factor) {
    const { steps, bytes } = this.view;
    steps.scale(this.showsStep ? this.step + 0.5 : steps.middle, factor);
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
  setFound(found) {
    Object.assign(this, { found, listing: found ? "found" : "step" });
    if (found?.size && ![...found.keys()].some((box) => this.view.shows(box))) this.view.reset();
    this.pick([]);
    this.refresh();
  }

  /** Unfolds the card and scrolls to it. The focus goes to the conflict, or during a search to the best hit. */
  goTo(conflict) {
    this.section.closest("details")?.setAttribute("open", "");
    if (conflict) {
      Object.assign(this, { listing: "conflicts", step: conflict.first });
      this.pick([conflict]);
    } else if (this.found?.size) this.listing = "found";
    this.refresh();
    this.section.scrollIntoView();
    this.section.focus({ preventScroll: true });
    if (this.listing !== "step") this.list.focus(conflict);
  }
}
