// The profile, unpacked for the charts. A lane is a row of the timeline, and `tiles[lane]` is its tile.
const profile = JSON.parse(byId("data").textContent);
const { tiles, steps } = profile;
const PHASES = ["compute", "exchange", "sync", "host"];
const phases = Uint8Array.from(steps, step => PHASES.indexOf(step.phase));

// The words are those of a profile's file: `value`, `value*tiles` and `tiles@back`.
function unpack(text, length) {
  const values = new Float64Array(length);
  let at = 0;
  for (const word of text ? text.split(" ") : []) {
    const [first, second = 1] = word.split(/[*@]/).map(Number);
    if (!word.includes("@")) values.fill(first, at, (at += second));
    else for (const end = at + first; at < end; at++) {
      values[at] = values[at - 1] + values[at - second] - (at > second ? values[at - second - 1] : 0);
    }
  }
  return values;
}

// ends[lane][step] is the cycle at which a tile leaves a step.
const ends = tiles.map(() => new Float64Array(steps.length));
steps.forEach((step, index) => {
  const cycles = unpack(step.tileCycles, tiles.length);
  for (let lane = 0; lane < cycles.length; lane++) ends[lane][index] = (index ? ends[lane][index - 1] : 0) + cycles[lane];
});
const finish = ends.reduce((last, lane) => Math.max(last, lane.at(-1) ?? 0), 1);
const span = (lane, step) => [ends[lane][step - 1] ?? 0, ends[lane][step]];

// What is shown: a range of cycles, a range of lanes, and the step and the lane that are picked out.
const whole = { time: [0, finish], lanes: [0, tiles.length], step: null, lane: null };
let view = whole;
