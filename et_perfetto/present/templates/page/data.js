// Reads the JSON that page.py writes.

const data = JSON.parse(document.getElementById("data").textContent);

function readBox([first, last, y, size, name, address, ...indexes], index) {
  const [shape, dtype, kind, module, operator, source] = indexes.map((at) => data.strings[at]);
  const type = shape ? `${dtype ?? ""}${shape}` : null;
  return { index, first, last, y, size, name, address, type, kind, module, operator, source };
}

/** One arena or workspace. A conflict is an area like a box, and has the boxes that it concerns. */
function readMemory(memory) {
  const boxes = memory.boxes.map(readBox);
  const conflicts = memory.conflicts.map((conflict) => ({ ...conflict, boxes: conflict.boxes.map((at) => boxes[at]) }));
  return { ...memory, boxes, conflicts };
}

const isLiveAt = (area, step) => area.first <= step && step <= area.last;

/** Like `1.50 KiB`. A long curve has only the highest sample of each span of steps, and the span before may reach into it. */
function liveSizeAt(memory, step) {
  const { curve, boxes, firstStep, lastStep } = memory, steps = lastStep - firstStep + 1;
  if (step === memory.peakStep) return formatSize(memory.peakBytes);
  if (curve.length === steps) return formatSize(curve[step - firstStep]);
  if (boxes.length) return formatSize(unionOf(boxes.filter((box) => isLiveAt(box, step))));
  const point = Math.floor((step - firstStep) * curve.length / steps);
  return `at most ${formatSize(Math.max(curve[point], curve[point - 1] ?? 0))}`;
}

/** What a box is labelled with where its whole name does not fit. */
const shortName = (box) => box.name.replace(/^aten_+|_default|_tensor/g, "");

/** The second line of a box's row in a list. */
const caption = (box) => [box.type, box.module || box.kind, box.source?.split(/[\\/]/).pop()].filter(Boolean).join(" · ");

/** Bytes that several boxes share count once. */
function unionOf(boxes) {
  let total = 0, reached = 0;
  for (const box of [...boxes].sort((a, b) => a.y - b.y)) {
    total += Math.max(0, box.y + box.size - Math.max(box.y, reached));
    reached = Math.max(reached, box.y + box.size);
  }
  return total;
}
