// Draws tiles over time, and the critical path above them.
const timeline = byId("timeline");
// For each pixel, the lane that was drawn there.
let drawn;

// How much of each pixel column a tile spends in each phase, as cover[3 * column + phase].
function measure(lane, cover) {
  const columns = cover.length / 3;
  const scale = columns / (view.time[1] - view.time[0]);
  cover.fill(0);
  for (let step = 0, from = -view.time[0] * scale; step < steps.length && from < columns; step++) {
    const to = (lane[step] - view.time[0]) * scale;
    // A hairline tells a wide step from the next.
    const end = Math.min(to - from > 12 ? to - 1 : to, columns);
    for (let column = Math.max(Math.floor(from), 0); column < end && from < to; column++) {
      cover[3 * column + phases[step]] += Math.min(end, column + 1) - Math.max(from, column);
    }
    from = to;
  }
}

// Steps that share a pixel are blended. Of tiles that share one the busiest is shown, so that a lone slow tile is
// not lost.
function paint({ pen, width, height }) {
  const [compute, exchange, sync, card] = ["compute", "exchange", "sync", "card"].map(name => {
    pen.fillStyle = colour(name);
    return pen.fillStyle.match(/\w\w/g).map(hex => parseInt(hex, 16));
  });
  const image = new ImageData(width, height);
  const pixels = image.data;
  const [cover, busiest] = [new Float32Array(3 * width), new Float32Array(width)];
  drawn = new Uint32Array(width * height);
  for (let row = 0; row < height; row++) {
    const [first, last] = sharing(row, height, view.lanes);
    busiest.fill(-1);
    for (let lane = first; lane < last; lane++) {
      measure(ends[lane], cover);
      for (let column = 0, at = row * width; column < width; column++, at++) {
        const c = cover[3 * column], e = cover[3 * column + 1], s = cover[3 * column + 2];
        if (c + e <= busiest[column]) continue;
        busiest[column] = c + e;
        drawn[at] = lane;
        for (let i = 0; i < 3; i++) {
          pixels[4 * at + i] = c * compute[i] + e * exchange[i] + s * sync[i] + (1 - c - e - s) * card[i];
        }
        pixels[4 * at + 3] = 255;
      }
    }
  }
  // A pointer moves by whole CSS pixels, so a finer picture would show tiles that it cannot reach.
  const picture = Object.assign(document.createElement("canvas"), { width, height });
  picture.getContext("2d").putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(picture, 0, 0);
}

function drawTimeline() {
  const chart = axes(timeline, view.time, view.lanes, grouped, lane => "tile " + tiles[lane], 0.5);
  const { pen, y, width } = chart;
  paint(chart);
  if (y(1) - y(0) >= 5) {
    pen.fillStyle = colour("card");
    for (let lane = view.lanes[0] + 1; lane < view.lanes[1]; lane++) pen.fillRect(0, Math.round(y(lane)), width, 1);
  }
  if (view.lane === null) return;
  Object.assign(pen, { strokeStyle: colour("text"), lineWidth: 2 });
  pen.strokeRect(1, y(view.lane), width - 2, y(1) - y(0));
}

// Names the steps on the critical path, where there is room.
function drawPath() {
  const pen = cleared(byId("path"));
  const { x, width } = timeline.chart;
  pen.textAlign = "center";
  const inks = PHASES.map(colour), text = colour("text");
  steps.forEach((step, index) => {
    const [from, to] = [step.start, step.end].map(cycle => clamp(x(cycle), 0, width));
    if (from === to) return;
    pen.fillStyle = index === view.step ? text : inks[phases[index]];
    pen.fillRect(from, 14, to - from > 12 ? to - from - 1 : to - from, 4);
    if (to - from < 20) return;
    const names = [step.name, step.name.split("/").at(-1)];
    if (step.vertices) names.unshift(...names.map(name => `${name}: ${step.vertices}`));
    pen.fillStyle = text;
    const fits = name => pen.measureText(name).width < to - from - 4;
    pen.fillText((step.phase === "compute" ? names : [step.kind]).find(fits) ?? "", (from + to) / 2, 9);
  });
}

// The lane that is drawn at a pixel, and the step that takes most of it there, or -1.
function pointedAt({ column, row }) {
  const { width } = timeline.chart;
  const lane = drawn[row * width + column];
  const [from, to] = [column, column + 1].map(edge => view.time[0] + (edge / width) * (view.time[1] - view.time[0]));
  const overlaps = Array.from(steps.keys(), step => Math.min(ends[lane][step], to) - Math.max(span(lane, step)[0], from));
  const most = largest(overlaps, 0, overlaps.length);
  return [lane, overlaps[most] > 0 ? most : -1];
}

onHover(timeline, point => {
  const [lane, index] = pointedAt(point);
  if (index < 0) return [];
  const [step, [start, end]] = [steps[index], span(lane, index)];
  return [
    `${step.name} (${step.kind})`,
    ...(step.vertices ? [`Vertices: ${step.vertices}`] : []),
    `Tile ${tiles[lane]}: ${grouped(end - start)} cycles from cycle ${grouped(start)}`,
    `Critical path: ${grouped(step.end - step.start)} cycles`,
    `Runs ${grouped(step.runs)}, active tiles ${grouped(step.active)}, balance ${step.balance.toFixed(2)}`,
  ];
});

for (const phase of PHASES.slice(0, 3)) addToLegend("phases", phase === "sync" ? "sync and waiting" : phase, phase);
