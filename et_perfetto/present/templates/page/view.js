// Which part of a map is shown, and where that lies on the canvas.

/** The shown part, `from` to `to`, of a whole range. It never leaves the whole, and is at least 1 long. */
class Span {
  constructor(lowest, highest) {
    Object.assign(this, { lowest, highest, from: lowest, to: highest });
  }

  get length() { return this.to - this.from; }
  get middle() { return (this.from + this.to) / 2; }
  get isZoomed() { return this.length < this.highest - this.lowest; }

  show(from, to) {
    const length = clamp(to - from, 1, this.highest - this.lowest);
    this.from = clamp(from, this.lowest, this.highest - length);
    this.to = this.from + length;
  }

  reset() { this.show(this.lowest, this.highest); }
  pan(by) { this.show(this.from + by, this.to + by); }
  overlaps(from, to) { return from < this.to && to > this.from; }

  scale(around, factor) {
    const bounded = Math.max(factor, 1 / this.length);
    this.show(around - (around - this.from) * bounded, around + (this.to - around) * bounded);
  }

  /** Pans as little as shows the range. A longer one only has to be in sight. */
  reveal(from, to) {
    if (to - from > this.length && this.overlaps(from, to)) return;
    if (from < this.from) this.pan(from - this.from);
    else if (to > this.to) this.pan(Math.min(to - this.to, from - this.from));
  }
}

const SMALL_PIXELS = 6;

class MapView {
  constructor(memory) {
    this.memory = memory;
    this.steps = new Span(memory.firstStep, memory.lastStep + 1);
    this.bytes = new Span(0, memory.top);
    // The map's rectangle on the canvas, which the painter sets.
    this.plot = { left: 0, top: 0, width: 0, height: 0 };
  }

  x(step) { return this.plot.left + (step - this.steps.from) / this.steps.length * this.plot.width; }
  y(bytes) { return this.plot.top + (this.bytes.to - bytes) / this.bytes.length * this.plot.height; }
  stepAt(x) { return this.steps.from + (x - this.plot.left) / this.plot.width * this.steps.length; }
  bytesAt(y) { return this.bytes.to - (y - this.plot.top) / this.plot.height * this.bytes.length; }

  shows(area) { return this.steps.overlaps(area.first, area.last + 1) && this.bytes.overlaps(area.y, area.y + area.size); }

  /** [x, y, width, height]. Nothing is thinner than a pixel, so no tensor disappears. */
  frame(area) {
    const x = this.x(area.first), bottom = this.y(area.y);
    const height = Math.max(1, bottom - this.y(area.y + area.size));
    return [x, bottom - height, Math.max(1, this.x(area.last + 1) - x), height];
  }

  /** All the areas under a point, or else the nearest within `reach` pixels. */
  areasAt(areas, x, y, reach) {
    const { left, top, width, height } = this.plot;
    if (x < left || x > left + width || y < top || y > top + height) return [];
    const under = [];
    let nearest = [], least = reach;
    for (const area of areas) {
      const [areaX, areaY, areaWidth, areaHeight] = this.frame(area);
      const distance = Math.max(areaX - x, x - areaX - areaWidth, areaY - y, y - areaY - areaHeight);
      if (distance < 0) under.push(area);
      else if (distance <= least) [nearest, least] = [[area], distance];
    }
    return under.length ? under : nearest;
  }

  reset() {
    this.steps.reset();
    this.bytes.reset();
  }

  panPixels(right, down) {
    this.steps.pan(right / this.plot.width * this.steps.length);
    this.bytes.pan(-down / this.plot.height * this.bytes.length);
  }

  reveal(area) {
    this.steps.reveal(area.first, area.last + 1);
    this.bytes.reveal(area.y, area.y + area.size);
  }

  /** Shows the area with some of its surroundings, and large enough to see. */
  zoomTo(area) {
    const margin = Math.max(5, (area.last - area.first) / 4);
    this.steps.show(area.first - margin, area.last + 1 + margin);
    if (area.size / this.memory.top * this.plot.height >= SMALL_PIXELS) this.bytes.reset();
    else this.bytes.show(area.y - 5 * area.size, area.y + 6 * area.size);
  }
}
