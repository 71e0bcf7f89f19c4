// Moves the view, by pointer, button and key.
const LANES_ROUND_A_TILE = 16;

function show(change) {
  const before = view;
  view = { ...view, ...change };
  drawTimeline();
  drawPath();
  drawLive();
  if (view.step !== before.step) showDetail(view.step);
  const [[from, to], [first, last]] = [view.time, view.lanes];
  byId("view").textContent = `Cycles ${grouped(from)} to ${grouped(to)}, tiles ${tiles[first]} to ${tiles[last - 1]}`;
}

// A range of `length` round `centre`, moved to lie between 0 and `limit`.
function within(centre, length, limit) {
  length = clamp(length, 1, limit);
  const from = clamp(centre - length / 2, 0, limit - length);
  return [from, from + length];
}
const timeRound = (centre, length) => within(centre, length, finish);
const lanesRound = (centre, length) => within(centre, Math.round(length), tiles.length).map(Math.round);
const middle = ([from, to]) => (from + to) / 2;
const length = ([from, to]) => to - from;

// Moves by parts of the view's own width and height.
function pan(across, down, { time, lanes } = view) {
  const rows = Math.sign(down) * Math.ceil(Math.abs(down) * length(lanes) - 0.5);
  show({ time: timeRound(middle(time) + across * length(time), length(time)), lanes: lanesRound(middle(lanes) + rows, length(lanes)) });
}

function zoom(factor, fixed = middle(view.time)) {
  show({ time: timeRound(fixed + (middle(view.time) - fixed) * factor, length(view.time) * factor) });
}

const zoomLanes = factor => show({ lanes: lanesRound(view.lane ?? middle(view.lanes), length(view.lanes) * factor) });

const fitted = range => (length(range) ? timeRound(middle(range), 1.2 * length(range)) : view.time);

// Shows the step on the tile that is picked out, or else on the one that finishes it last. A host transfer takes no
// time on the chip, so it opens with no zoom.
function goToStep(step) {
  if (!steps[step]) return;
  const finishes = ends.map((_, lane) => (length(span(lane, step)) ? ends[lane][step] : 0));
  show({ step, time: fitted(span(finishes[view.lane] ? view.lane : largest(finishes, 0, tiles.length), step)) });
}

const nearestLane = tile => largest(tiles.map(shown => -Math.abs(shown - tile)), 0, tiles.length);

function goToTile(tile) {
  const lane = nearestLane(tile);
  byId("tile").value = tiles[lane];
  // Tiles run ahead between syncs, so this one may have run the open step at another time.
  const time = view.step === null ? view.time : fitted(span(lane, view.step));
  show({ lane, time, lanes: lanesRound(lane, LANES_ROUND_A_TILE) });
}

function reset() {
  byId("tile").value = "";
  show(whole);
}

const ACTIONS = {
  ArrowLeft: () => pan(-0.25, 0),
  ArrowRight: () => pan(0.25, 0),
  ArrowUp: () => pan(0, -Math.max(0.25, 1 / length(view.lanes))),
  ArrowDown: () => pan(0, Math.max(0.25, 1 / length(view.lanes))),
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  "]": () => zoomLanes(0.5),
  "[": () => zoomLanes(2),
  n: () => goToStep((view.step ?? -1) + 1),
  p: () => goToStep((view.step ?? steps.length) - 1),
  0: reset,
};
timeline.onkeydown = event => {
  if (event.ctrlKey || event.metaKey || !Object.hasOwn(ACTIONS, event.key)) return;
  event.preventDefault();
  ACTIONS[event.key]();
};
for (const button of document.querySelectorAll("button[data-key]")) button.onclick = ACTIONS[button.dataset.key];
byId("slowest").onclick = () => goToTile(steps[view.step].slowest);
byId("tile").onchange = ({ target }) => target.value && target.reportValidity() && goToTile(target.valueAsNumber);
byId("steps").onclick = ({ target }) => {
  const row = target.closest("tr[data-step]");
  if (!row) return;
  goToStep(Number(row.dataset.step));
  timeline.focus({ preventScroll: true });
  byId("charts").scrollIntoView();
};

timeline.onwheel = event => {
  const across = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
  if (!event.ctrlKey && !across) return;
  event.preventDefault();
  if (event.ctrlKey) zoom(Math.exp(event.deltaY / 300), timeline.chart.at(event).x);
  else pan(across / timeline.chart.width, 0);
};
timeline.ondblclick = reset;

const ordered = (a, b) => [Math.min(a, b), Math.max(a, b)];
function select(down, up) {
  const [from, to] = [down, up].map(timeline.chart.at);
  const [isWide, isTall] = [Math.abs(up.x - down.x) > 4, Math.abs(up.y - down.y) > 12];
  const [time, [first, last]] = [ordered(from.x, to.x), ordered(from.y, to.y)];
  const [, step] = pointedAt(to);
  if (!isWide && !isTall) return step >= 0 && show({ step });
  show({
    time: isWide ? timeRound(middle(time), length(time)) : view.time,
    lanes: isTall ? [Math.floor(first), Math.floor(last) + 1] : view.lanes,
  });
}

timeline.onmousedown = down => {
  if (down.button !== 0) return;
  const [selection, before, { width, height }] = [byId("selection"), view, timeline.chart];
  onmousemove = move => {
    if (down.shiftKey) return pan((down.x - move.x) / width, (down.y - move.y) / height, before);
    const [[left, right], [top, bottom]] = [ordered(down.x, move.x), ordered(down.y, move.y)];
    selection.style.cssText = `left:${left}px;top:${top}px;width:${right - left}px;height:${bottom - top}px`;
    selection.hidden = false;
  };
  onmouseup = up => {
    onmousemove = onmouseup = null;
    selection.hidden = true;
    if (!down.shiftKey) select(down, up);
  };
};

onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  show(view);
  drawMemory();
};
onresize();
