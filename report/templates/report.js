// The profile, unpacked for the charts. A lane is a row of the timeline, and `tiles[lane]` is its tile.
const profile = JSON.parse(byId("data").textContent);
const { tiles, steps } = profile;
const PHASES = ["compute", "exchange", "sync", "host"];
const phases = Uint8Array.from(steps, step => PHASES.indexOf(step.phase));

// The words are those of a profile's file: `value`, `value*tiles` and `tiles@back`. There may be a million of them,
// which splitting into strings would take most of the page's loading to read.
function unpack(text, values) {
  const [ZERO, STAR, ECHO] = [..."0*@"].map(character => character.charCodeAt(0));
  let at = 0, first = 0, number = 0, sign = 0;
  for (let place = 0; text && place <= text.length; place++) {
    const code = place < text.length ? text.charCodeAt(place) : 0;
    if (code >= ZERO && code <= ZERO + 9) number = 10 * number + code - ZERO;
    else if (code === STAR || code === ECHO) (first = number), (number = 0), (sign = code);
    else {
      if (sign === STAR) values.fill(first, at, (at += number));
      else if (sign !== ECHO) values[at++] = number;
      else for (const end = at + first; at < end; at++) {
        values[at] = values[at - 1] + values[at - number] - (at > number ? values[at - number - 1] : 0);
      }
      number = sign = 0;
    }
  }
  return values.fill(0, at);
}

// ends[lane][step] is the cycle at which a tile leaves a step.
const ends = tiles.map(() => new Float64Array(steps.length));
const [clocks, spent] = [new Float64Array(tiles.length), new Float64Array(tiles.length)];
steps.forEach((step, index) => {
  unpack(step.tileCycles, spent);
  if (step.meeting !== null) clocks.fill(step.meeting);
  for (let lane = 0; lane < spent.length; lane++) ends[lane][index] = clocks[lane] += spent[lane];
});
const finish = ends.reduce((last, lane) => Math.max(last, lane.at(-1) ?? 0), 1);
const span = (lane, step) => [ends[lane][step - 1] ?? 0, ends[lane][step]];

// What is shown: a range of cycles, a range of lanes, and the step and the lane that are picked out.
const whole = { time: [0, finish], lanes: [0, tiles.length], step: null, lane: null };
let view = whole;
