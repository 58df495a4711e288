// Figures and elements. Text from the model reaches the page only through textContent and the canvas.

const formatNumber = new Intl.NumberFormat("en").format;
const countOf = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, lowest, highest) => Math.max(lowest, Math.min(highest, value));

/** As format_size in units.py, which rounds a tie to the even digit. toFixed alone rounds it up. */
function formatSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let amount = bytes, power = 0;
  while (amount >= 1024 && power < units.length - 1) [amount, power] = [amount / 1024, power + 1];
  const digits = power === 0 || amount >= 100 ? 0 : amount >= 10 ? 1 : 2;
  const scaled = amount * 10 ** digits;
  const rounded = scaled % 2 === 0.5 ? Math.floor(scaled) : Math.round(scaled);
  return `${(rounded / 10 ** digits).toFixed(digits)} ${units[power]}`;
}

/** Children are elements or text. Those that are empty are left out. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function painted(className, colour) {
  const part = element("span", className);
  part.style.background = colour;
  return part;
}

const legendEntries = (legend) => legend.map(([name, colour]) => element("span", "", painted("swatch", data.palette[colour]), name));
const limitLabel = (limit) => `${limit.name} ${formatSize(limit.size)}`;
const stepLabel = (memory, step) => (step < 0 ? "entry" : `${memory.stepName} ${formatNumber(step)}`);
