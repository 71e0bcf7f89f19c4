const byId = id => document.getElementById(id);
const colour = name => getComputedStyle(document.body).getPropertyValue("--" + name);
const grouped = number => Math.round(number).toLocaleString("en");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const MARGIN = { left: 70, right: 30, top: 8, bottom: 24 };

// The items of a range that share one of `count` pixels: at least one, and none that another pixel leaves out.
function sharing(pixel, count, [from, to]) {
  const [first, last] = [pixel, pixel + 1].map(edge => from + Math.floor((edge * (to - from)) / count));
  return [first, Math.max(last, first + 1)];
}

// Where the first of the largest values is.
function largest(values, from, to) {
  let most = from;
  for (let at = from; at < to; at++) if (values[at] > values[most]) most = at;
  return most;
}

// Whole, round values from low to high.
function ticks([from, to], count) {
  const [low, high] = [Math.min(from, to), Math.max(from, to)];
  const rough = Math.max((high - low) / count, 1);
  const step = [1, 2, 5, 10].map(n => n * 10 ** Math.floor(Math.log10(rough))).find(n => n >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.ceil(high / step) - first }, (_, i) => (first + i) * step);
}

// Clears a canvas, and gives a pen whose origin is inside the margins.
function cleared(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(MARGIN.left, MARGIN.top);
  pen.font = "11px system-ui";
  return pen;
}

// Starts a chart. The ranges run left to right and top to bottom; the shifts centre labels on tiles.
function axes(canvas, xRange, yRange, xLabel, yLabel, yShift = 0, xShift = 0) {
  const width = Math.max(canvas.clientWidth - MARGIN.left - MARGIN.right, 1);
  const height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
  const pen = cleared(canvas);
  const x = value => ((value - xRange[0]) / (xRange[1] - xRange[0])) * width;
  const y = value => ((value - yRange[0]) / (yRange[1] - yRange[0])) * height;
  Object.assign(pen, { fillStyle: colour("muted"), textAlign: "center" });
  for (const value of ticks(xRange, Math.max(width / 120, 3))) {
    pen.fillRect(x(value + xShift), height, 1, 4);
    pen.fillText(xLabel(value), x(value + xShift), height + 17);
  }
  pen.textAlign = "right";
  for (const value of ticks(yRange, height / 30)) {
    pen.fillRect(-4, y(value + yShift), 4, 1);
    pen.fillText(yLabel(value), -8, y(value + yShift) + 4);
  }
  pen.rect(0, 0, width, height);
  pen.clip();
  const along = ([from, to], part) => from + part * (to - from);
  // The pixel under the pointer, and the values at its centre.
  const at = event => {
    const box = canvas.getBoundingClientRect();
    const column = clamp(Math.floor(event.clientX - Math.round(box.left)) - MARGIN.left, 0, width - 1);
    const row = clamp(Math.floor(event.clientY - Math.round(box.top)) - MARGIN.top, 0, height - 1);
    return { column, row, x: along(xRange, (column + 0.5) / width), y: along(yRange, (row + 0.5) / height) };
  };
  return (canvas.chart = { pen, width, height, x, y, at });
}

// Shows the lines that `describe` gives for the point under the pointer.
function onHover(canvas, describe) {
  const tip = byId("tip");
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onmousemove = event => {
    tip.textContent = describe(canvas.chart.at(event)).join("\n");
    tip.hidden = !tip.textContent;
    tip.style.left = clamp(event.clientX + 14, 0, innerWidth - tip.offsetWidth - 20) + "px";
    tip.style.top = clamp(event.clientY + 14, 0, innerHeight - tip.offsetHeight) + "px";
  };
}

function addToLegend(id, name, variable) {
  const swatch = document.createElement("i");
  swatch.style.background = `var(--${variable})`;
  byId(id).append(swatch, name);
}
