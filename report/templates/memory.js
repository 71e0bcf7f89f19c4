// Draws the bytes in use at each step, and each tile's peak.
const memory = profile.memory.map(({ name, bytes }) => ({ name, bytes: unpack(bytes, new Float64Array(profile.allTiles)) }));
const peaks = Array.from({ length: profile.allTiles }, (_, tile) => memory.reduce((sum, m) => sum + m.bytes[tile], 0));
const { peak } = profile;
// For each pixel column, the fullest step that is drawn there. Even one of no cycles gets a column.
let fullestSteps;

function markPeak({ pen, width }, x, y, text) {
  x = clamp(x, 3, width - 3);
  pen.fillStyle = colour("text");
  pen.fill(new Path2D(`M${x} ${y}l-5 -8h10z`));
  pen.textAlign = x < width / 2 ? "left" : "right";
  pen.fillText(text, x + (x < width / 2 ? 9 : -9), y - 3);
}

function drawLive() {
  const chart = axes(byId("live"), view.time, [peak.bytes * 1.25 || 1, 0], grouped, grouped);
  const { pen, x, y, width, height } = chart;
  const column = cycle => clamp(Math.floor(x(cycle)), 0, width - 1);
  const isShown = step => step.start <= view.time[1] && step.end >= view.time[0];
  fullestSteps = new Array(width);
  for (const step of steps.filter(isShown)) {
    const last = Math.max(column(step.start), Math.min(Math.ceil(x(step.end)), width) - 1);
    for (let at = column(step.start); at <= last; at++) {
      if (step.live > (fullestSteps[at]?.live ?? -1)) fullestSteps[at] = step;
    }
  }
  const [held, gaps] = [colour("series-2"), colour("series-6")];
  fullestSteps.forEach((step, at) => {
    for (const [ink, bytes] of [[gaps, step.live], [held, step.live - step.gaps]]) {
      pen.fillStyle = ink;
      pen.fillRect(at, y(bytes), 1, height);
    }
  });
  const step = steps[peak.step];
  if (!step || !isShown(step)) return;
  const text = `${grouped(peak.bytes)} bytes on tile ${peak.tile}, at ${step.name}`;
  markPeak(chart, (column(step.start) + column(step.end)) / 2, y(peak.bytes), text);
}

const fullestTile = (column, width) => largest(peaks, ...sharing(column, width, [0, peaks.length]));

function drawMemory() {
  const chart = axes(byId("memory"), [0, peaks.length], [peak.bytes * 1.15 || 1, 0], tile => "tile " + tile, grouped, 0, 0.5);
  const { pen, x, y, width, height } = chart;
  const inks = memory.map((_, index) => colour("series-" + (index % 7)));
  for (let column = 0; column < width; column++) {
    const tile = fullestTile(column, width);
    for (let index = memory.length - 1, top = peaks[tile]; index >= 0; top -= memory[index--].bytes[tile]) {
      pen.fillStyle = inks[index];
      pen.fillRect(column, y(top), 1, height);
    }
  }
  Object.assign(pen, { fillStyle: colour("text"), textAlign: "right" });
  pen.fillRect(0, y(profile.tileBytes), width, 1);
  pen.fillText("tile memory", width - 4, y(profile.tileBytes) + 12);
  markPeak(chart, x(peak.tile + 0.5), y(peak.bytes), `${grouped(peak.bytes)} bytes on tile ${peak.tile}`);
}

onHover(byId("live"), ({ column }) => {
  const step = fullestSteps[column];
  if (!step) return [];
  const lines = [step.name, `${grouped(step.live)} bytes` + (step.gaps ? `, of which ${grouped(step.gaps)} are gaps` : "")];
  if (step.name !== steps[peak.step]?.name || step.live < peak.bytes) return lines;
  return [...lines, `The peak, on tile ${peak.tile}:`, ...peak.largest.map(([name, bytes]) => `${name}: ${grouped(bytes)} bytes`)];
});
onHover(byId("memory"), ({ column }) => {
  const tile = fullestTile(column, byId("memory").chart.width);
  return [`Tile ${tile}: ${grouped(peaks[tile])} bytes`, ...memory.map(m => `${m.name}: ${grouped(m.bytes[tile])} bytes`)];
});

memory.forEach(({ name }, index) => addToLegend("categories", name, "series-" + (index % 7)));
