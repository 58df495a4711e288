// Draws a map on its canvas.

const FONT = "11px system-ui, sans-serif";
const LINE_HEIGHT = 13;
const TOP = 22, CURVE_GAP = 18, BOTTOM_MARGIN = 22;
const NARROW_CANVAS = 560;
const MOST_RINGS = 200;
const COUNT_WIDTH = 36;

class MapPainter {
  constructor(canvas, memory, view) {
    Object.assign(this, { canvas, memory, view, pen: canvas.getContext("2d") });
  }

  /** `scene` has the picked step, the colours, what is listed, what a search found, what is pointed at, and a dragged rectangle. */
  draw(scene) {
    const { pen, view } = this;
    this.layOut();
    this.drawAxes();
    pen.save();
    pen.beginPath();
    pen.rect(view.plot.left, view.plot.top, view.plot.width, view.plot.height);
    pen.clip();
    const labels = this.drawBoxes(scene);
    labels.push(...this.drawConflicts());
    pen.restore();
    this.drawCurve();
    const lines = this.limitLines();
    this.drawLimits(lines);
    this.drawSteps(scene.step);
    this.drawLabels(labels.filter((label) => label.backing || !lines.some(({ y }) => label.y - LINE_HEIGHT + 2 < y && y < label.y + 2)));
    this.drawHighlights(scene);
  }

  layOut() {
    const { canvas, pen, memory } = this, style = getComputedStyle(canvas);
    for (const name of ["paper", "ink", "soft", "grid", "accent", "bad", "doubt"]) this[name] = style.getPropertyValue(`--${name}`);
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = FONT;
    this.isNarrow = canvas.classList.toggle("narrow", canvas.clientWidth < NARROW_CANVAS);
    this.ticks = memory.boxes.length ? this.byteTicks() : [];
    const widest = (texts) => Math.max(0, ...texts.map((text) => pen.measureText(text).width));
    const left = 8 + widest(["live bytes", "1000 MiB", ...this.ticks.map((tick) => tick.text)]);
    const right = 10 + (this.isNarrow ? 0 : widest(memory.limits.map(limitLabel)));
    this.right = canvas.clientWidth - right;
    this.bottom = canvas.clientHeight - BOTTOM_MARGIN;
    // Without tensors, the curve is all that there is to see.
    const room = this.bottom - TOP - CURVE_GAP;
    this.curveHeight = !memory.boxes.length ? room - 1 : memory.curveLeads ? 90 : 52;
    this.curveBase = memory.curveLeads ? TOP + this.curveHeight : this.bottom;
    const top = memory.curveLeads ? this.curveBase + CURVE_GAP : TOP;
    this.view.plot = { left, top, width: this.right - left, height: room - this.curveHeight };
  }

  /** Offsets are in full where rounded sizes would not tell neighbours apart. */
  byteTicks() {
    const { bytes } = this.view, ticks = [];
    const spacing = 2 ** Math.max(0, Math.ceil(Math.log2(bytes.length / 7)));
    const format = spacing * 100 < bytes.to ? formatNumber : formatSize;
    for (let at = Math.ceil(bytes.from / spacing) * spacing; at <= bytes.to; at += spacing) ticks.push({ at, text: format(at) });
    return ticks;
  }

  text(text, x, y, textAlign, fillStyle = this.soft) {
    Object.assign(this.pen, { textAlign, fillStyle });
    this.pen.fillText(text, x, y);
  }

  line(x0, y0, x1, y1, strokeStyle, lineWidth = 1, dashes = []) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle, lineWidth });
    pen.setLineDash(dashes);
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
    pen.setLineDash([]);
  }

  outline(frame, strokeStyle, lineWidth) {
    Object.assign(this.pen, { strokeStyle, lineWidth });
    this.pen.strokeRect(...frame);
  }

  /** The part of an area's frame that is on the map. */
  visibleFrame(area) {
    const { plot } = this.view, [x, y, width, height] = this.view.frame(area);
    const left = Math.max(x, plot.left), top = Math.max(y, plot.top);
    return [left, top, Math.min(x + width, this.right) - left, Math.min(y + height, plot.top + plot.height) - top];
  }

  drawAxes() {
    const { view } = this, { plot, steps } = view, baseline = this.canvas.clientHeight - 5;
    for (const { at, text } of this.ticks) {
      this.line(plot.left, view.y(at), this.right, view.y(at), this.grid);
      this.text(text, plot.left - 6, view.y(at) + 4, "right");
    }
    const least = steps.length * 70 / plot.width, decade = 10 ** Math.max(0, Math.floor(Math.log10(least)));
    const spacing = decade * [1, 2, 5, 10].find((factor) => factor * decade >= least);
    for (let at = Math.ceil((steps.from - 0.5) / spacing) * spacing; at + 0.5 <= steps.to; at += spacing) {
      const text = at < 0 ? "entry" : formatNumber(Math.abs(at)), half = this.pen.measureText(text).width / 2;
      this.text(text, Math.min(view.x(at + 0.5), this.canvas.clientWidth - half), baseline, "center");
    }
    this.text(this.memory.stepName, plot.left - 22, baseline, "right");
  }

  /** A box has its legend's colour, and fades only when a search passes it over. Returns their labels. */
  drawBoxes({ isListed, colours, found }) {
    const { pen } = this, strong = [], labels = [];
    const paint = (box, isStrong) => {
      const [x, y, width, height] = this.view.frame(box), isFaded = found && !isStrong && !found.has(box);
      const gap = width > 4 ? 1 : 0, rise = height > 4 ? 1 : 0, frame = [x, y + rise, width - gap, height - rise];
      Object.assign(pen, { fillStyle: data.palette[colours[box.index]], globalAlpha: isFaded ? 0.15 : 1 });
      pen.fillRect(...frame);
      pen.globalAlpha = 1;
      if (isStrong && width > 3 && height > 3) this.outline(frame, this.ink, height > 10 ? 1.5 : 0.75);
      if (!isFaded && width > 30 && height > LINE_HEIGHT) labels.push(...this.labelsOf(box, data.textColours[colours[box.index]]));
    };
    for (const box of this.memory.boxes) {
      if (!this.view.shows(box)) continue;
      if (isListed(box)) strong.push(box);
      else paint(box, false);
    }
    for (const box of strong) paint(box, true);
    return labels;
  }

  /** Its name and size, on one line or two, as far as they fit. */
  labelsOf(box, colour) {
    const [x, y, width, height] = this.visibleFrame(box), size = formatSize(box.size);
    const fits = (text) => text && this.pen.measureText(text).width < width - 7;
    const name = [box.name, shortName(box)].find(fits), both = name && `${name}  ${size}`;
    const lines = (fits(both) ? [both] : [name, size].filter(fits)).slice(0, Math.floor((height - 1) / LINE_HEIGHT));
    return lines.map((text, row) => ({ text, x: x + 3, y: y + LINE_HEIGHT * (row + 1) - 1, colour }));
  }

  /** Errors lie on top. Where several would pass for one, it returns a label that counts them. */
  drawConflicts() {
    const labels = [];
    for (const conflict of this.memory.conflicts.filter((each) => this.view.shows(each)).reverse()) {
      const frame = this.view.frame(conflict), [x, y, width, height] = frame;
      for (const [colour, lineWidth] of [[this.paper, 5], [conflict.isError ? this.bad : this.doubt, 2.5]]) {
        this.outline(frame, colour, lineWidth);
        this.line(x, y, x + width, y + height, colour, lineWidth);
        this.line(x, y + height, x + width, y, colour, lineWidth);
      }
      const [left, top] = this.visibleFrame(conflict);
      const corner = { x: Math.min(left + 4, this.right - COUNT_WIDTH), y: top + LINE_HEIGHT + 2 };
      const near = labels.find((label) => Math.abs(label.x - corner.x) < COUNT_WIDTH && Math.abs(label.y - corner.y) < LINE_HEIGHT);
      if (near) near.count += 1;
      else labels.push({ ...corner, count: 1, colour: this.ink, backing: this.paper });
    }
    return labels.filter(({ count }) => count > 1).map((label) => ({ ...label, text: `×${label.count}` }));
  }

  /** Boxes can overlap, so a label that would print over a later one is left out. Later boxes lie on top. */
  drawLabels(labels) {
    const drawn = [];
    for (const label of labels.reverse()) {
      label.right = label.x + this.pen.measureText(label.text).width;
      const meets = (other) => Math.abs(other.y - label.y) < LINE_HEIGHT - 1 && other.x < label.right && label.x < other.right;
      if (drawn.some(meets)) continue;
      if (label.backing) {
        this.pen.fillStyle = label.backing;
        this.pen.fillRect(label.x - 2, label.y - LINE_HEIGHT + 2, label.right - label.x + 4, LINE_HEIGHT + 1);
      }
      this.text(label.text, label.x, label.y, "left", label.colour);
      drawn.push(label);
    }
  }

  curveY(bytes) { return this.curveBase - this.curveHeight * bytes / this.memory.curveTop; }

  drawCurve() {
    const { pen, memory, view } = this;
    const pointsPerStep = memory.curve.length / (memory.lastStep - memory.firstStep + 1);
    pen.fillStyle = this.accent;
    for (let x = Math.ceil(view.plot.left); x + 1 <= this.right; x++) {
      const [from, to] = [x, x + 1].map((edge) => (view.stepAt(edge) - memory.firstStep) * pointsPerStep);
      const top = this.curveY(Math.max(0, ...memory.curve.slice(Math.floor(from), Math.ceil(to))));
      pen.fillRect(x, top, 1, this.curveBase - top);
    }
    this.text(formatSize(memory.curveTop), view.plot.left - 6, this.curveY(memory.curveTop) + 9, "right");
    this.text("live bytes", view.plot.left - 6, this.curveBase - 4, "right");
  }

  /** The limits in sight, from the top down. */
  limitLines() {
    const { view } = this;
    return this.memory.limits
      .filter((limit) => limit.onCurve || (view.bytes.from <= limit.size && limit.size <= view.bytes.to))
      .map((limit) => ({ limit, y: Math.round(limit.onCurve ? this.curveY(limit.size) : view.y(limit.size)) }))
      .sort((a, b) => a.y - b.y);
  }

  drawLimits(lines) {
    let labelY = -Infinity;
    for (const { limit, y } of lines) {
      const isBudget = limit.name === "budget", ends = [this.view.plot.left, y, this.right + 3, y];
      // The casing keeps it apart from a tensor of any colour.
      if (isBudget) this.line(...ends, this.paper, 4);
      this.line(...ends, isBudget ? this.bad : this.ink, isBudget ? 2 : 1, isBudget ? [8, 4] : []);
      labelY = Math.max(y + 4, labelY + LINE_HEIGHT);
      if (!this.isNarrow) this.text(limitLabel(limit), this.right + 7, labelY, "left", isBudget ? this.bad : this.ink);
    }
  }

  /** The peak's line and the picked step's. Where their labels would meet, the peak's stays. */
  drawSteps(picked) {
    const { memory, view, pen } = this;
    const marks = [{ step: memory.peakStep, text: `peak ${formatSize(memory.peakBytes)}`, colour: this.ink }];
    if (picked !== memory.peakStep) marks.push({ step: picked, text: `${stepLabel(memory, picked)}: ${liveSizeAt(memory, picked)}`, colour: this.accent });
    pen.font = "bold 12px system-ui, sans-serif";
    let taken = null;
    for (const { step, text, colour } of marks.filter(({ step }) => view.steps.overlaps(step, step + 1))) {
      const x = clamp(view.x(step + 0.5), view.plot.left, this.right), half = pen.measureText(text).width / 2 + 3;
      const middle = clamp(x, half, this.canvas.clientWidth - half);
      this.line(x, TOP - 5, x, this.bottom, this.ink, 1, step === memory.peakStep ? [4, 3] : []);
      if (!taken || Math.abs(middle - taken.middle) > half + taken.half) this.text(text, middle, 12, "center", colour);
      taken = { middle, half };
    }
    pen.font = FONT;
  }

  /** What is too small to notice gets a ring. */
  drawHighlights({ found, pointedAt, dragged }) {
    const { pen } = this;
    const framesOf = (areas) => [...areas].filter((area) => this.view.shows(area)).map((area) => this.visibleFrame(area));
    const pointed = framesOf(pointedAt);
    const small = [...pointed, ...framesOf(found?.keys() ?? [])].filter(([, , width, height]) => Math.min(width, height) < SMALL_PIXELS);
    for (const frame of pointed) this.outline(frame, this.ink, 3);
    for (const [x, y, width, height] of small.slice(0, MOST_RINGS)) {
      pen.beginPath();
      pen.arc(x + width / 2, y + height / 2, 9, 0, 2 * Math.PI);
      Object.assign(pen, { strokeStyle: this.ink, lineWidth: 2 });
      pen.stroke();
    }
    if (dragged) this.outline(dragged, this.ink, 2);
  }
}
