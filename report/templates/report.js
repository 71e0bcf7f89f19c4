const profile = JSON.parse(byId("data").textContent);
const { tiles, steps } = profile;
const PHASES = ["compute", "exchange", "sync"];
const phases = Uint8Array.from(steps, step => PHASES.indexOf(step.phase));

// Runs are flat: tiles, value, tiles, value.
function expand(runs, length) {
  const values = new Float64Array(length);
  for (let run = 0, at = 0; run < runs.length; run += 2) {
    for (let left = runs[run]; left > 0; left--) values[at++] = runs[run + 1];
  }
  return values;
}

// ends[lane][step] is the cycle at which a tile leaves a step.
const ends = tiles.map(() => new Float64Array(steps.length));
steps.forEach((step, index) => {
  const cycles = expand(step.tileCycles, tiles.length);
  for (let lane = 0; lane < cycles.length; lane++) ends[lane][index] = (index ? ends[lane][index - 1] : 0) + cycles[lane];
});
const finish = ends.reduce((last, lane) => Math.max(last, lane.at(-1) ?? 0), 1);
const memory = profile.memory.map(({ name, bytes }) => ({ name, bytes: expand(bytes, profile.allTiles) }));
const peaks = Array.from({ length: profile.allTiles }, (_, tile) => memory.reduce((sum, m) => sum + m.bytes[tile], 0));
const whole = { time: [0, finish], lanes: [0, tiles.length] };
let view = whole;

// How much of each pixel column a tile spends in each phase, as cover[3 * column + phase].
function measure(lane, cover) {
  const columns = cover.length / 3;
  const scale = columns / (view.time[1] - view.time[0]);
  cover.fill(0);
  for (let step = 0, from = -view.time[0] * scale; step < steps.length && from < columns; step++) {
    const to = (lane[step] - view.time[0]) * scale;
    // A hairline tells a wide step from the next.
    const end = Math.min(to - from > 12 ? to - 1 : to, columns);
    for (let column = Math.max(Math.floor(from), 0); column < end; column++) {
      cover[3 * column + phases[step]] += Math.min(end, column + 1) - Math.max(from, column);
    }
    from = to;
  }
}

// Painted by pixel. Steps that share one are blended; of tiles that share one the busiest is shown,
// so that a lone slow tile is not lost.
function drawTimeline() {
  const { pen, y, width, height } = axes(byId("timeline"), view.time, view.lanes, grouped, lane => "tile " + tiles[lane], 0.5);
  const [compute, exchange, sync, card] = [...PHASES, "card"].map(name => {
    pen.fillStyle = colour(name);
    return pen.fillStyle.match(/\w\w/g).map(hex => parseInt(hex, 16));
  });
  const image = new ImageData(Math.ceil(width * devicePixelRatio), Math.ceil(height * devicePixelRatio));
  const pixels = image.data;
  const [cover, busiest] = [new Float32Array(3 * image.width), new Float32Array(image.width)];
  const lanesPerPixel = (view.lanes[1] - view.lanes[0]) / image.height;
  for (let row = 0; row < image.height; row++) {
    const first = Math.floor(view.lanes[0] + row * lanesPerPixel);
    const last = Math.max(first + 1, Math.floor(view.lanes[0] + (row + 1) * lanesPerPixel));
    busiest.fill(-1);
    for (const lane of ends.slice(first, last)) {
      measure(lane, cover);
      for (let column = 0, at = 4 * row * image.width; column < busiest.length; column++, at += 4) {
        const c = cover[3 * column], e = cover[3 * column + 1], s = cover[3 * column + 2];
        if (c + e <= busiest[column]) continue;
        busiest[column] = c + e;
        for (let i = 0; i < 3; i++) {
          pixels[at + i] = c * compute[i] + e * exchange[i] + s * sync[i] + (1 - c - e - s) * card[i];
        }
        pixels[at + 3] = 255;
      }
    }
  }
  pen.putImageData(image, MARGIN.left * devicePixelRatio, MARGIN.top * devicePixelRatio);
  if (y(1) - y(0) < 5) return;
  pen.fillStyle = colour("card");
  for (let lane = view.lanes[0] + 1; lane < view.lanes[1]; lane++) pen.fillRect(0, Math.round(y(lane)), width, 1);
}

// Names the steps on the critical path, where there is room.
function drawPath() {
  const pen = cleared(byId("path"));
  const { x, width } = byId("timeline").chart;
  pen.textAlign = "center";
  for (const step of steps) {
    const [from, to] = [step.start, step.start + step.cycles].map(cycle => clamp(x(cycle), 0, width));
    pen.fillStyle = colour(step.phase);
    pen.fillRect(from, 14, to - from > 12 ? to - from - 1 : to - from, 4);
    if (to - from < 20) continue;
    const names = step.phase === "compute" ? [step.name, step.name.split("/").at(-1)] : [step.kind];
    pen.fillStyle = colour("text");
    pen.fillText(names.find(name => pen.measureText(name).width < to - from - 4) ?? "", (from + to) / 2, 9);
  }
}

function drawLive() {
  const most = steps.reduce((most, step) => Math.max(most, step.live), 1);
  const { pen, x, y, height } = axes(byId("live"), view.time, [most * 1.1, 0], grouped, grouped);
  pen.fillStyle = colour("series-2");
  for (const { start, cycles, live } of steps) {
    pen.fillRect(Math.floor(x(start)), y(live), Math.ceil(x(start + cycles) - x(start)) + 1, height);
  }
}

function drawMemory() {
  const most = peaks.reduce((a, b) => Math.max(a, b), 1);
  const range = [0, peaks.length];
  const { pen, y, width, height } = axes(byId("memory"), range, [most * 1.1, 0], tile => "tile " + tile, grouped);
  const inks = memory.map((_, index) => colour("series-" + (index % 7)));
  for (let column = 0; column < width; column++) {
    let fullest = Math.floor((column * peaks.length) / width);
    for (let tile = fullest; tile < ((column + 1) * peaks.length) / width; tile++) {
      if (peaks[tile] > peaks[fullest]) fullest = tile;
    }
    let top = peaks[fullest];
    for (let index = memory.length - 1; index >= 0; top -= memory[index--].bytes[fullest]) {
      pen.fillStyle = inks[index];
      pen.fillRect(column, y(top), 1, height);
    }
  }
  pen.fillStyle = colour("text");
  pen.fillRect(0, y(profile.tileBytes), width, 1);
  pen.fillText("tile memory", width - 4, y(profile.tileBytes) - 4);
}

function show(next) {
  view = next;
  drawTimeline();
  drawPath();
  drawLive();
}

onHover(byId("timeline"), (cycle, row) => {
  const lane = Math.floor(row);
  const index = ends[lane].findIndex(end => end > cycle);
  if (index < 0) return [];
  const [step, start] = [steps[index], ends[lane][index - 1] ?? 0];
  return [
    `${step.name} (${step.kind})`,
    `Tile ${tiles[lane]}: ${grouped(ends[lane][index] - start)} cycles from ${grouped(start)}`,
    `Critical path: ${grouped(step.cycles)} cycles`,
    `Runs ${grouped(step.runs)}, active tiles ${grouped(step.active)}, balance ${step.balance.toFixed(2)}`,
  ];
});
onHover(byId("live"), cycle => {
  const step = steps.find(step => step.start + step.cycles > cycle);
  return step ? [step.name, grouped(step.live) + " bytes"] : [];
});
onHover(byId("memory"), column => {
  const tile = Math.floor(column);
  return [`Tile ${tile}: ${grouped(peaks[tile])} bytes`, ...memory.map(m => `${m.name}: ${grouped(m.bytes[tile])}`)];
});

const timeline = byId("timeline");
const ordered = (a, b) => [Math.min(a, b), Math.max(a, b)];
timeline.ondblclick = () => show(whole);
timeline.onwheel = event => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  const [cycle] = timeline.chart.at(event);
  const time = view.time.map(end => clamp(cycle + (end - cycle) * Math.exp(event.deltaY / 300), 0, finish));
  if (time[1] - time[0] >= 1) show({ ...view, time });
};
timeline.onmousedown = down => {
  const selection = byId("selection");
  onmousemove = move => {
    const [[left, right], [top, bottom]] = [ordered(down.x, move.x), ordered(down.y, move.y)];
    selection.style.cssText = `left:${left}px;top:${top}px;width:${right - left}px;height:${bottom - top}px`;
    selection.hidden = false;
  };
  onmouseup = up => {
    onmousemove = onmouseup = null;
    selection.hidden = true;
    const [from, to] = [down, up].map(timeline.chart.at);
    const [time, [first, last]] = [ordered(from[0], to[0]), ordered(from[1], to[1])];
    show({
      time: Math.abs(up.x - down.x) > 4 && time[1] - time[0] >= 1 ? time : view.time,
      lanes: Math.abs(up.y - down.y) > 12 ? [Math.floor(first), Math.floor(last) + 1] : view.lanes,
    });
  };
};

for (const phase of PHASES) addToLegend("phases", phase === "sync" ? "sync and waiting" : phase, phase);
memory.forEach(({ name }, index) => addToLegend("categories", name, "series-" + (index % 7)));
if (tiles.length < profile.allTiles) {
  byId("remarks").append(`${tiles.length} of ${profile.allTiles} tiles are shown, the slowest among them. `);
}
if (steps.some(step => step.runs > 1)) byId("remarks").append("A step in a loop is drawn once, as long as all its runs.");
for (const cell of document.querySelectorAll("td.figure")) {
  if (!cell.textContent.endsWith("%")) continue;
  cell.classList.add("bar");
  cell.style.setProperty("--part", cell.textContent);
}
onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  show(view);
  drawMemory();
};
onresize();
