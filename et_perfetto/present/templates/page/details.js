// All that is known of a tensor or a conflict: in a tooltip for a mouse, and beside the map once it is picked.

const MOST_DESCRIBED = 4;
const tooltip = document.getElementById("tooltip");

function describeBox(memory, box) {
  const lines = [
    `${formatSize(box.size)} (${formatNumber(box.size)} bytes), ${box.kind}`,
    box.type,
    `${stepLabel(memory, box.first)} to ${stepLabel(memory, box.last)}${box.address ? `, at ${box.address}` : ""}`,
    box.operator,
    box.module,
    box.source,
  ];
  return element("div", "", element("b", "", box.name), ...lines.map((line) => line && element("div", "", line)));
}

const conflictNoun = (isError) => (isError ? "conflict" : "possible conflict");

function conflictTitle(memory, conflict) {
  const title = `${conflict.isError ? "Conflict" : "Possible conflict"} at ${stepLabel(memory, conflict.step)}: ${conflict.problem}`;
  return element("div", conflict.isError ? "problem" : "problem possible", title);
}

/** Like `2 conflicts and 1 possible conflict`. */
function countConflicts(conflicts) {
  const counts = [true, false].map((isError) => [conflicts.filter((each) => each.isError === isError).length, conflictNoun(isError)]);
  return counts.filter(([count]) => count).map(([count, noun]) => countOf(count, noun)).join(" and ");
}

/** A conflict comes with every tensor that it concerns. */
function describe(memory, areas) {
  const conflicts = areas.filter((area) => area.problem);
  const boxes = [...new Set(areas.flatMap((area) => area.boxes ?? area))];
  const unlisted = [conflicts, boxes].reduce((sum, all) => sum + all.slice(MOST_DESCRIBED).length, 0);
  return [
    ...conflicts.slice(0, MOST_DESCRIBED).map((conflict) => conflictTitle(memory, conflict)),
    ...boxes.slice(0, MOST_DESCRIBED).map((box) => describeBox(memory, box)),
    ...(unlisted ? [element("div", "", `and ${formatNumber(unlisted)} more here`)] : []),
  ];
}

/** Beside the pointer, on the side that has room. */
function showTooltip(contents, event) {
  tooltip.hidden = false;
  tooltip.replaceChildren(...contents);
  const beside = (at, size, room) => Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size);
  tooltip.style.left = `${beside(event.clientX, tooltip.offsetWidth, document.documentElement.clientWidth)}px`;
  tooltip.style.top = `${beside(event.clientY, tooltip.offsetHeight, innerHeight)}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}
