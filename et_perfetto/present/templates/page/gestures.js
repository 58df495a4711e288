// What the pointer, the wheel, the keys and the buttons do to a card's map.

const LEAST_DRAG = 6;
const reachOf = (event) => (event.pointerType === "touch" ? 12 : 3);

/** A mouse drags out a box to zoom to. A finger pans, and so does a mouse with Shift. */
function listenToPointer(card) {
  const { canvas, view } = card;
  const pointOf = (event) => ({ x: event.offsetX, y: event.offsetY });
  let drag = null;

  function endDrag() {
    drag = card.dragged = null;
    card.redraw();
  }

  function zoomToBox(start, end) {
    const [left, right] = [start.x, end.x].sort((a, b) => a - b), [top, bottom] = [start.y, end.y].sort((a, b) => a - b);
    // A drag along one axis keeps the range of the other.
    if (bottom - top > 15 && view.bytesAt(top) > view.bytes.from) {
      view.bytes.show(Math.max(view.bytes.from, view.bytesAt(bottom)), Math.min(view.bytes.to, view.bytesAt(top)));
    }
    if (right - left >= LEAST_DRAG) {
      view.steps.show(Math.max(view.steps.from, view.stepAt(left)), Math.min(view.steps.to, view.stepAt(right)));
    }
  }

  canvas.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    const start = pointOf(event);
    drag = { start, last: start, hasMoved: false, pans: event.shiftKey || event.pointerType === "touch" };
    canvas.setPointerCapture(event.pointerId);
    card.hover([]);
  };
  canvas.onpointermove = (event) => {
    if (!event.isPrimary) return;
    const point = pointOf(event);
    if (!drag) return card.hover(card.areasAt(point, reachOf(event)), event);
    const { start, last } = drag;
    drag.hasMoved ||= Math.hypot(point.x - start.x, point.y - start.y) >= LEAST_DRAG;
    if (!drag.hasMoved) return;
    if (drag.pans) view.panPixels(last.x - point.x, last.y - point.y);
    else card.dragged = [start.x, start.y, point.x - start.x, point.y - start.y];
    drag.last = point;
    card.redraw();
  };
  canvas.onpointerup = (event) => {
    if (!drag || !event.isPrimary) return;
    const point = pointOf(event);
    if (!drag.hasMoved) {
      const areas = card.areasAt(point, reachOf(event));
      // A thin tensor can be hit from beside it, and must still be among those listed.
      const step = areas.length ? clamp(view.stepAt(point.x), areas[0].first, areas[0].last) : view.stepAt(point.x);
      card.pickStep(step);
      card.pick(areas);
    } else if (!drag.pans) zoomToBox(drag.start, point);
    endDrag();
  };
  canvas.onpointercancel = endDrag;
  canvas.onpointerleave = () => card.hover([]);
  canvas.ondblclick = () => card.reset();
}

/** A plain turn of the wheel is left to scroll the page. */
function listenToWheel(card) {
  const { canvas, view } = card;
  canvas.addEventListener("wheel", (event) => {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : event.shiftKey && event.deltaY;
    if (event.ctrlKey || event.metaKey) view.steps.scale(view.stepAt(event.offsetX), Math.exp(clamp(event.deltaY / 200, -1, 1)));
    else if (sideways && view.steps.isZoomed) view.panPixels(sideways, 0);
    else return;
    event.preventDefault();
    card.hover([]);
    card.redraw();
  }, { passive: false });
}

function listenToKeys(card) {
  const { view } = card;
  const pan = (right, down) => view.panPixels(right * view.plot.width / 4, down * view.plot.height / 4);
  const leap = () => Math.ceil(view.steps.length / 10);
  const plain = {
    ArrowLeft: () => card.moveStep(-1),
    ArrowRight: () => card.moveStep(1),
    PageUp: () => card.moveStep(-leap()),
    PageDown: () => card.moveStep(leap()),
    Home: () => card.pickStep(card.memory.firstStep),
    End: () => card.pickStep(card.memory.lastStep),
    ArrowUp: () => card.pickNeighbour(1),
    ArrowDown: () => card.pickNeighbour(-1),
    Enter: () => card.picked.length && view.zoomTo(card.picked[0]),
    Escape: () => card.pick([]),
    "+": () => card.zoom(0.5),
    "=": () => card.zoom(0.5),
    "-": () => card.zoom(2),
    0: () => card.reset(),
  };
  const shifted = {
    ArrowLeft: () => pan(-1, 0),
    ArrowRight: () => pan(1, 0),
    ArrowUp: () => pan(0, -1),
    ArrowDown: () => pan(0, 1),
  };
  card.canvas.onkeydown = (event) => {
    const action = (event.shiftKey && shifted[event.key]) || plain[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
    card.redraw();
  };
}

function listenToButtons(card) {
  card.part(".zoom-in").onclick = () => card.zoom(0.5);
  card.part(".zoom-out").onclick = () => card.zoom(2);
  card.part(".zoom-peak").onclick = () => card.zoomToPeak();
  card.part(".reset").onclick = () => card.reset();
  card.part(".to-hits").onclick = () => card.goTo();
}
