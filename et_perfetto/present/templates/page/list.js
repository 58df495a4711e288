// The list beside a map: what is at a step, what a search found, or the conflicts.

const FIRST_ROWS = 100, FURTHER_ROWS = 1000;

/** The list is one stop for Tab, and the up and down arrows move within it. */
class AreaList {
  constructor(card) {
    Object.assign(this, { card, list: card.part("ol"), areas: [], buttons: new Map() });
    this.list.onkeydown = (event) => {
      const row = event.target.closest("li");
      const next = { ArrowUp: row?.previousElementSibling, ArrowDown: row?.nextElementSibling }[event.key];
      if (!next) return;
      event.preventDefault();
      next.firstChild.focus();
    };
  }

  show(heading, areas) {
    this.card.part("h3").textContent = heading;
    this.areas = areas;
    this.buttons = new Map();
    this.list.replaceChildren();
    this.list.scrollTop = 0;
    this.extend(FIRST_ROWS);
    this.mark(this.card.picked);
  }

  extend(count) {
    const from = this.buttons.size, rest = this.areas.slice(from + count);
    const buttons = this.areas.slice(from, from + count).map((area) => this.rowButton(area));
    if (rest.length) buttons.push(this.moreButton(rest));
    for (const button of buttons) button.tabIndex = -1;
    this.list.append(...buttons.map((button) => element("li", "", button)));
    return buttons;
  }

  moreButton(rest) {
    const size = formatSize(rest.reduce((sum, area) => sum + area.size, 0));
    const button = element("button", "show-more", `Show more: ${formatNumber(rest.length)} are left, with ${size}`);
    button.onclick = () => {
      button.parentElement.remove();
      this.extend(FURTHER_ROWS)[0].focus();
    };
    return button;
  }

  rowButton(area) {
    const { card } = this;
    const button = element("button", "", ...(area.problem ? [conflictTitle(card.memory, area)] : this.cells(area)));
    button.classList.toggle("hit", card.listing === "step" && Boolean(card.found?.has(area)));
    button.onpointermove = (event) => card.hover([area], event);
    button.onpointerleave = () => card.hover([]);
    button.onfocus = () => {
      // Picking can move the list, so a press must wait for its click.
      if (!button.matches(":focus-visible")) return;
      card.pick([area]);
      button.scrollIntoView({ block: "nearest" });
    };
    button.onclick = () => {
      card.view.zoomTo(area);
      card.pick([area]);
    };
    this.buttons.set(area, button);
    return button;
  }

  cells(box) {
    const percent = 100 * box.size / (this.card.memory.peakBytes || 1);
    const share = painted("share", data.palette[this.card.colouring.ofBoxes[box.index]]);
    share.style.width = `${Math.min(100, percent)}%`;
    const size = element("span", "", `${formatSize(box.size)} · ${percent.toFixed(0)}%`);
    return [element("b", "", box.name), size, element("small", "", caption(box)), share];
  }

  mark(picked) {
    const stop = this.buttons.has(picked[0]) ? picked[0] : this.areas[0];
    for (const [area, button] of this.buttons) {
      button.setAttribute("aria-current", picked.includes(area));
      button.tabIndex = area === stop ? 0 : -1;
    }
  }

  /** Lists as many more as it takes to reach the area. */
  focus(area = this.areas[0]) {
    const beyond = this.areas.indexOf(area) + 1 - this.buttons.size;
    if (beyond > 0) {
      this.list.lastChild.remove();
      this.extend(beyond + FIRST_ROWS);
    }
    const button = this.buttons.get(area);
    if (!button) return;
    button.focus({ preventScroll: true });
    this.list.scrollTop += button.getBoundingClientRect().top - this.list.getBoundingClientRect().top;
  }
}
