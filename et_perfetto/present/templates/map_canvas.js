"use strict";

const MARGIN = { left: 70, right: 8, top: 22, bottom: 20 };
const CURVE_HEIGHT = 52;
const CURVE_GAP = 10;
const CONFLICT_COLOUR = "#d55e00";

function formatSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let power = 0;
  while (bytes >= 1024 && power < units.length - 1) [bytes, power] = [bytes / 1024, power + 1];
  return `${bytes.toFixed(power === 0 || bytes >= 100 ? 0 : bytes >= 10 ? 1 : 2)} ${units[power]}`;
}

/** Draws one arena, and converts between its steps and bytes and the canvas's pixels. */
class MapCanvas {
  constructor(canvas, arena) {
    Object.assign(this, { canvas, arena, step: arena.peak_step, hovered: null, dragged: null });
    this.zoom(-Infinity, Infinity, 0, Infinity);
  }

  zoom(left, right, bottom = this.view.bottom, top = this.view.top) {
    const { first_step: first, last_step: last, top: ceiling } = this.arena;
    left = Math.max(first, Math.min(left, last));
    bottom = Math.max(0, Math.min(bottom, ceiling - 1));
    this.view = {
      left, right: Math.min(last + 1, Math.max(right, left + 1)),
      bottom, top: Math.min(ceiling, Math.max(top, bottom + 1)),
    };
    this.canvas.dataset.steps = `${Math.floor(this.view.left)} ${Math.ceil(this.view.right) - 1}`;
  }

  measure() {
    this.width = this.canvas.clientWidth - MARGIN.left - MARGIN.right;
    this.height = this.canvas.clientHeight - MARGIN.top - MARGIN.bottom - CURVE_HEIGHT - CURVE_GAP;
  }

  x(step) { return MARGIN.left + (step - this.view.left) / (this.view.right - this.view.left) * this.width; }
  y(bytes) { return MARGIN.top + (this.view.top - bytes) / (this.view.top - this.view.bottom) * this.height; }
  stepAt(x) { return this.view.left + (x - MARGIN.left) / this.width * (this.view.right - this.view.left); }
  bytesAt(y) { return this.view.top - (y - MARGIN.top) / this.height * (this.view.top - this.view.bottom); }

  /** Nothing is drawn thinner than a pixel, so no tensor disappears. */
  frame(first, last, offset, size) {
    const x = this.x(first), bottom = this.y(offset);
    const height = Math.max(1, bottom - this.y(offset + size));
    return [x, bottom - height, Math.max(1, this.x(last + 1) - x), height];
  }

  boxAt(x, y) {
    if (x < MARGIN.left || y < MARGIN.top || y > MARGIN.top + this.height) return null;
    let near = null;
    for (const box of this.arena.boxes) {
      const [left, top, width, height] = this.frame(box.first, box.last, box.y, box.size);
      const distance = Math.max(left - x, x - left - width, top - y, y - top - height);
      if (distance <= 0) return box;
      if (distance <= 2) near = box;
    }
    return near;
  }

  draw(colourOf, searching) {
    this.measure();
    const { canvas } = this, style = getComputedStyle(canvas);
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = this.pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    for (const name of ["paper", "ink", "soft", "grid", "accent", "bad"]) this[name] = style.getPropertyValue(`--${name}`);
    this.drawAxes();
    pen.save();
    pen.beginPath();
    pen.rect(MARGIN.left, MARGIN.top, this.width, this.height);
    pen.clip();
    this.drawBoxes(colourOf, searching);
    pen.restore();
    this.drawCurve();
    this.drawMarks();
  }

  label(text, x, y, align, colour = this.soft) {
    const { pen } = this;
    Object.assign(pen, { textAlign: align, fillStyle: colour, strokeStyle: this.paper, lineWidth: 3, lineJoin: "round" });
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  }

  line(x0, y0, x1, y1, colour, dashes = [], width = 1) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    pen.setLineDash(dashes);
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
    pen.setLineDash([]);
  }

  drawAxes() {
    const { left, right, bottom, top } = this.view;
    const bytes = 2 ** Math.max(0, Math.ceil(Math.log2((top - bottom) / 7)));
    for (let at = Math.ceil(bottom / bytes) * bytes; at <= top; at += bytes) {
      this.line(MARGIN.left, this.y(at), MARGIN.left + this.width, this.y(at), this.grid);
      const text = bytes * 100 < top ? at.toLocaleString("en") : formatSize(at);
      this.label(text, MARGIN.left - 6, this.y(at) + 4, "right");
    }
    const least = (right - left) * 70 / this.width, decade = 10 ** Math.max(0, Math.floor(Math.log10(least)));
    const steps = decade * [1, 2, 5, 10].find((factor) => factor * decade >= least);
    for (let at = Math.ceil((left - 0.5) / steps) * steps; at + 0.5 <= right; at += steps) {
      this.label(at < 0 ? "entry" : Math.abs(at).toLocaleString("en"), this.x(at + 0.5), this.canvas.clientHeight - 5, "center");
    }
    this.label("step", MARGIN.left - 18, this.canvas.clientHeight - 5, "right");
  }

  drawBoxes(colourOf, searching) {
    const { pen, view } = this;
    const strong = [];
    const paint = (box, isStrong) => {
      const [x, y, width, height] = this.frame(box.first, box.last, box.y, box.size);
      const gap = width > 4 ? 1 : 0, rise = height > 4 ? 1 : 0;
      Object.assign(pen, { fillStyle: colourOf(box), globalAlpha: isStrong ? 1 : searching ? 0.12 : 0.62 });
      pen.fillRect(x, y + rise, width - gap, height - rise);
      pen.globalAlpha = 1;
      if (isStrong && width > 3 && height > 3) {
        Object.assign(pen, { strokeStyle: this.ink, lineWidth: 1 });
        pen.strokeRect(x, y + rise, width - gap, height - rise);
      }
      const from = Math.max(x, MARGIN.left) + 3;
      if (height > 13 && x + width - from > 30 && (isStrong || !searching)) {
        const fits = (text) => pen.measureText(text).width < x + width - from - 3;
        const name = [box.name, box.name.replace(/^aten_+|_default|_tensor/g, "")].find(fits), size = formatSize(box.size);
        const lines = (fits(`${name}  ${size}`) && name ? [`${name}  ${size}`] : [name, size]).filter((text) => text && fits(text));
        const onDark = pen.fillStyle === "#0072b2";
        Object.assign(pen, { fillStyle: !isStrong ? this.ink : onDark ? "#fff" : "#000", textAlign: "left" });
        lines.slice(0, Math.floor(height / 13)).forEach((text, row) => pen.fillText(text, from, Math.max(y, MARGIN.top) + 12 + 13 * row));
      }
    };
    for (const box of this.arena.boxes) {
      if (box.last + 1 < view.left || box.first > view.right || box.y > view.top || box.y + box.size < view.bottom) continue;
      if (searching ? box.matches : box.first <= this.step && this.step <= box.last) strong.push(box);
      else paint(box, false);
    }
    for (const box of strong) paint(box, true);
    for (const [first, last, offset, size] of this.arena.conflicts) {
      const [x, y, width, height] = this.frame(first, last, offset, size);
      Object.assign(pen, { strokeStyle: CONFLICT_COLOUR, lineWidth: 3 });
      pen.strokeRect(x, y, width, height);
      this.line(x, y, x + width, y + height, CONFLICT_COLOUR, [], 2);
      this.line(x, y + height, x + width, y, CONFLICT_COLOUR, [], 2);
      this.label("conflict", x + 4, y + height - 5, "left", this.bad);
    }
    Object.assign(pen, { strokeStyle: this.ink, lineWidth: 2 });
    if (this.hovered) pen.strokeRect(...this.frame(this.hovered.first, this.hovered.last, this.hovered.y, this.hovered.size));
    if (this.dragged) pen.strokeRect(...this.dragged);
  }

  drawCurve() {
    const { pen, arena } = this, base = MARGIN.top + this.height + CURVE_GAP + CURVE_HEIGHT;
    const perStep = arena.curve.length / (arena.last_step - arena.first_step + 1);
    Object.assign(pen, { fillStyle: this.accent, globalAlpha: 0.75 });
    for (let x = MARGIN.left; x < MARGIN.left + this.width; x++) {
      const [from, to] = [x, x + 1].map((edge) => (this.stepAt(edge) - arena.first_step) * perStep);
      const height = CURVE_HEIGHT * Math.max(0, ...arena.curve.slice(Math.floor(from), Math.ceil(to))) / (arena.peak_bytes || 1);
      pen.fillRect(x, base - height, 1, height);
    }
    pen.globalAlpha = 1;
    this.label(formatSize(arena.peak_bytes), MARGIN.left - 6, base - CURVE_HEIGHT + 12, "right");
    this.label("live bytes", MARGIN.left - 6, base - 4, "right");
  }

  drawMarks() {
    const { arena, view } = this, right = MARGIN.left + this.width;
    const peakX = this.x(arena.peak_step + 0.5);
    const [labelX, align] = peakX > MARGIN.left + this.width / 2 ? [MARGIN.left + 2, "left"] : [right, "right"];
    const limits = [["arena", arena.planned_bytes, this.ink, [], 1], ["budget", arena.budget_bytes, this.bad, [8, 4], 2]];
    limits.forEach(([name, size, colour, dashes, width], index) => {
      if (size === null || size < view.bottom || size > view.top) return;
      this.line(MARGIN.left, this.y(size), right, this.y(size), colour, dashes, width);
      this.label(`${name} ${formatSize(size)}`, labelX + index * (align === "left" ? 110 : -110), this.y(size) - 5, align, colour);
    });
    this.pen.font = "bold 12px system-ui, sans-serif";
    for (const step of new Set([this.step, arena.peak_step])) {
      const x = this.x(step + 0.5), isPeak = step === arena.peak_step;
      if (x < MARGIN.left || x > right) continue;
      this.line(x, MARGIN.top - 4, x, this.canvas.clientHeight - MARGIN.bottom, isPeak ? this.ink : this.accent, [4, 3]);
      const text = isPeak ? `peak ${formatSize(arena.peak_bytes)}` : `step ${step}`;
      this.label(text, Math.min(x, right - 50), isPeak ? 12 : MARGIN.top + 12, "center", isPeak ? this.ink : this.accent);
    }
  }
}
