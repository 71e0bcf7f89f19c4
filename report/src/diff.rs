//! Two profiles side by side.

use askama::Template;
use popops::profile::Profile;
use sim::{Step, Target};

use crate::folding::Folding;
use crate::gate::{Limits, NotComparable, Unit, Watched, mismatch, regressions, rise, watched};
use crate::setup::{caveats, inputs, setup};
use crate::steps::{category, device_steps, group_by, kind, operation, phase};
use crate::table::{Table, lines};

/// What changed from one profile to another.
#[derive(Template)]
#[template(path = "diff.html")]
pub struct Diff {
    /// For each profile: `Before` or `After`, what it is of, and its caveats.
    sides: [(&'static str, Vec<String>, Vec<String>); 2],
    headline: String,
    notes: Vec<String>,
    failures: Vec<String>,
    tables: Vec<Table>,
}

impl Diff {
    /// Compares the profiles, and gates them if there are `limits`.
    pub fn new(before: &Profile, after: &Profile, limits: impl Into<Limits>) -> Result<Self, NotComparable> {
        let (both, limits) = ([before, after], limits.into());
        let (watched, tables) = (watched(both, limits), tables(both));
        let (mut notes, mut failures) = (Vec::new(), Vec::new());
        if tables[0].rows.is_empty() {
            notes.push("The target, the inputs and the plans are the same.".into());
        }
        if Unit::of_time(both) == Unit::Microseconds {
            let [old, new] = both.map(|profile| profile.target.clock_mhz);
            notes.push(format!(
                "The clocks differ, at {old} and {new} MHz, so time is compared and not cycles."
            ));
        }
        match (mismatch(before, after), limits != Limits::default()) {
            (Some(cause), true) => return Err(NotComparable(cause)),
            (Some(cause), false) => notes.push(format!("Not like for like: {cause}.")),
            (None, true) => {
                failures = regressions(both, limits);
                let held = watched
                    .iter()
                    .filter_map(|figure| Some(format!("{}% in {}", figure.limit?, figure.name)));
                let held = Vec::from_iter(held).join(" or ");
                notes.extend(failures.is_empty().then(|| format!("Passed: no rise above {held}.")));
            }
            (None, false) => {}
        }
        let [time, bytes] = watched.map(|Watched { name, unit, values: [old, new], .. }| {
            format!("{name} {} to {} ({})", unit.show(old), unit.show(new), relative(Some(old), Some(new)))
        });
        let sides = [("Before", before), ("After", after)]
            .map(|(side, profile)| (side, setup(profile), caveats(profile)));
        Ok(Self {
            sides,
            headline: format!("From before to after: {time}; {bytes}."),
            notes,
            failures,
            tables,
        })
    }

    /// Whether the gate found a regression.
    pub fn failed(&self) -> bool {
        !self.failures.is_empty()
    }

    /// The comparison as terminal text.
    pub fn text(&self) -> String {
        let sides = self
            .sides
            .iter()
            .map(|(side, setup, caveats)| format!("{side}\n{}{}", lines("  ", setup), lines("  ", caveats)));
        let text = String::from_iter(sides.chain(self.tables.iter().map(Table::to_string)));
        format!("{text}\n{}\n{}{}", self.headline, lines("", &self.notes), lines("Failed: ", &self.failures))
    }

    /// The comparison as one page that works offline.
    pub fn page(&self) -> String {
        self.to_string()
    }
}

/// The first holds the settings that changed.
fn tables(both: [&Profile; 2]) -> Vec<Table> {
    let settings =
        line_up(both.map(settings)).filter(|(_, [old, new])| old != new).map(|(name, [old, new])| {
            let show = |values: Vec<String>| if values.is_empty() { "-".into() } else { values.join(", ") };
            vec![name, show(old), show(new)]
        });
    let (time, folding) = (Unit::of_time(both), Folding::new(&both));
    let steps_by = |what: &str, header, key: &dyn Fn(&Step) -> String| {
        let cycles = both.map(|profile| device_steps(profile).map(|step| (key(step), step.cycles)).collect());
        let mut rows = sums(both, time, cycles);
        rows.sort_by(|a, b| b.change().abs().total_cmp(&a.change().abs()));
        figures(
            &format!("{} by {what}", if time == Unit::Cycles { "Cycles" } else { "Microseconds" }),
            header,
            rows,
        )
    };
    let mut totals = Vec::new();
    if time == Unit::Microseconds {
        let total = both.map(|profile| vec![("total microseconds".into(), profile.execution.cycles.total)]);
        totals = sums(both, time, total);
    }
    totals.extend(sums(both, Unit::Cycles, both.map(total_cycles)));
    totals.extend(sums(both, Unit::Bytes, both.map(total_bytes)));
    vec![
        Table::new("Changes to the target, inputs and plans", &["Setting", "Before", "After"], &[], settings),
        figures("Totals", "Figure", totals),
        steps_by("operation", "Operation", &|step| operation(step).into()),
        steps_by("phase", "Phase", &|step| format!("{} ({})", operation(step), phase(step))),
        steps_by("step, largest change first", "Step", &|step| {
            format!("{} ({})", folding.label(step), kind(step))
        }),
        figures("Bytes on the fullest tile", "Category", sums(both, Unit::Bytes, both.map(fullest_tile))),
    ]
}

/// Each name with its values on either side.
fn line_up<T>([old, new]: [Vec<(String, T)>; 2]) -> impl Iterator<Item = (String, [Vec<T>; 2])> {
    let entries = old.into_iter().map(|entry| (0, entry)).chain(new.into_iter().map(|entry| (1, entry)));
    group_by(entries, |(_, (name, _))| name.clone()).into_iter().map(|(name, entries)| {
        let mut sides = [Vec::new(), Vec::new()];
        entries.into_iter().for_each(|(side, (_, value))| sides[side].push(value));
        (name, sides)
    })
}

struct Row {
    name: String,
    unit: Unit,
    /// Before and after, where it has one.
    values: [Option<f64>; 2],
}

impl Row {
    fn change(&self) -> f64 {
        self.values[1].unwrap_or(0.0) - self.values[0].unwrap_or(0.0)
    }
}

fn sums(both: [&Profile; 2], unit: Unit, sides: [Vec<(String, u64)>; 2]) -> Vec<Row> {
    let row = |(name, sides): (String, [Vec<u64>; 2])| {
        let sum = |side: usize| {
            (!sides[side].is_empty()).then(|| unit.measure(both[side], sides[side].iter().sum()))
        };
        Row { name, unit, values: [0, 1].map(sum) }
    };
    line_up(sides).map(row).collect()
}

fn relative(old: Option<f64>, new: Option<f64>) -> String {
    match (old, new) {
        (_, None) => "gone".into(),
        _ if old == new => "same".into(),
        (None | Some(0.0), _) => "new".into(),
        (Some(old), Some(new)) => format!("{:+.1}%", rise(old, new)),
    }
}

fn figures(title: &str, header: &str, rows: Vec<Row>) -> Table {
    let rows = rows.into_iter().map(|row| {
        let (change, Row { name, unit, values: [old, new] }) = (row.change(), row);
        let change = match change {
            0.0 => "0".into(),
            _ => format!("{}{}", if change > 0.0 { '+' } else { '-' }, unit.show(change.abs())),
        };
        let show = |value: Option<f64>| value.map_or("-".into(), |value| unit.show(value));
        vec![name, show(old), show(new), change, relative(old, new)]
    });
    Table::new(title, &[header], &["Before", "After", "Change", "Relative"], rows)
}

fn settings(profile: &Profile) -> Vec<(String, String)> {
    let target = &profile.target;
    let mut all =
        vec![("simulator".into(), profile.simulator.clone()), ("target".into(), target.name.clone())];
    all.extend(Target::FIELDS.iter().filter_map(|&field| Some((field.into(), target.get(field)?))));
    all.extend(inputs(profile).map(|(name, what)| (format!("tensor {name}"), what)));
    for operation in &profile.operations {
        all.push((format!("operation {}", operation.name), operation.what.clone()));
        all.push((format!("plan of {}", operation.name), operation.plan.clone()));
    }
    all
}

fn total_cycles(profile: &Profile) -> Vec<(String, u64)> {
    let cycles = profile.execution.cycles;
    let totals = [
        ("total cycles", cycles.total),
        ("compute", cycles.compute),
        ("exchange", cycles.exchange),
        ("sync", cycles.sync),
        ("host, not in the total", cycles.host),
    ];
    totals.map(|(name, value)| (name.into(), value)).into()
}

fn total_bytes(profile: &Profile) -> Vec<(String, u64)> {
    let memory = &profile.execution.memory;
    vec![
        ("peak tile bytes".into(), memory.peak_tile_bytes),
        ("bytes that do not fit".into(), memory.excess_bytes),
    ]
}

fn fullest_tile(profile: &Profile) -> Vec<(String, u64)> {
    let memory = &profile.execution.memory;
    let held =
        memory.categories.iter().map(|(held, bytes)| (category(*held).into(), bytes.on(memory.peak_tile)));
    held.filter(|&(_, bytes)| bytes > 0).collect()
}
