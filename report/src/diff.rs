//! Two profiles side by side.

use std::cmp::Reverse;

use askama::Template;
use popops::profile::Profile;
use sim::{Step, Target};

use crate::folding::Folding;
use crate::gate::{NotComparable, gated, mismatch, regressions, rise};
use crate::steps::{category, device_steps, group_by, kind, operation, phase};
use crate::table::{Table, grouped, lines};

/// What changed from one profile to another.
#[derive(Template)]
#[template(path = "diff.html")]
pub struct Diff {
    headline: String,
    notes: Vec<String>,
    failures: Vec<String>,
    tables: Vec<Table>,
}

impl Diff {
    /// Compares the profiles, and gates them if there is a `limit` in percent.
    pub fn new(before: &Profile, after: &Profile, limit: Option<f64>) -> Result<Self, NotComparable> {
        let mut notes = Vec::new();
        let mut failures = Vec::new();
        match (mismatch(before, after), limit) {
            (Some(cause), Some(_)) => return Err(NotComparable(cause)),
            (Some(cause), None) => notes.push(format!("Not like for like: {cause}.")),
            (None, Some(limit)) => {
                failures = regressions(before, after, limit);
                notes.extend(failures.is_empty().then(|| format!("Passed: no rise above {limit}%.")));
            }
            (None, None) => {}
        }
        let both = [before, after];
        let settings = line_up(both.map(settings)).filter(|(_, [old, new])| old != new);
        let settings = settings.map(|(name, [old, new])| {
            let show = |values: Vec<String>| if values.is_empty() { "-".into() } else { values.join(", ") };
            vec![name, show(old), show(new)]
        });
        let steps_by = |key: &dyn Fn(&Step) -> String| {
            let sides =
                both.map(|profile| device_steps(profile).map(|step| (key(step), step.cycles)).collect());
            let mut rows = sums(sides);
            rows.sort_by_key(|(_, [old, new])| Reverse(old.unwrap_or(0).abs_diff(new.unwrap_or(0))));
            rows
        };
        let folding = Folding::new(&both);
        let tables = vec![
            Table::new(
                "Changes to the target, inputs and plans",
                &["Setting", "Before", "After"],
                &[],
                settings,
            ),
            figures("Totals", "Figure", sums(both.map(totals))),
            figures("Cycles by operation", "Operation", steps_by(&|step| operation(step).into())),
            figures(
                "Cycles by phase",
                "Phase",
                steps_by(&|step| format!("{} ({})", operation(step), phase(step))),
            ),
            figures(
                "Cycles by step, largest change first",
                "Step",
                steps_by(&|step| format!("{} ({})", folding.label(step), kind(step))),
            ),
            figures("Bytes on the fullest tile", "Category", sums(both.map(fullest_tile))),
        ];
        if tables[0].rows.is_empty() {
            notes.insert(0, "The target, the inputs and the plans are the same.".into());
        }
        let [cycles, bytes] = gated(before, after).map(|(name, old, new)| {
            format!("{name} {} to {} ({})", grouped(old), grouped(new), relative(Some(old), Some(new)))
        });
        Ok(Self { headline: format!("From before to after: {cycles}; {bytes}."), notes, failures, tables })
    }

    /// Whether the gate found a regression.
    pub fn failed(&self) -> bool {
        !self.failures.is_empty()
    }

    /// The comparison as terminal text.
    pub fn text(&self) -> String {
        let tables = String::from_iter(self.tables.iter().map(Table::to_string));
        let text = format!(
            "{tables}\n{}\n{}{}",
            self.headline,
            lines("", &self.notes),
            lines("Failed: ", &self.failures)
        );
        format!("{}\n", text.trim())
    }

    /// The comparison as one page that works offline.
    pub fn page(&self) -> String {
        self.to_string()
    }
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

/// A name and its figure before and after, where it has one.
type Row = (String, [Option<u64>; 2]);

fn sums(sides: [Vec<(String, u64)>; 2]) -> Vec<Row> {
    let sum = |values: Vec<u64>| values.into_iter().reduce(|a, b| a + b);
    line_up(sides).map(|(name, sides)| (name, sides.map(sum))).collect()
}

fn relative(old: Option<u64>, new: Option<u64>) -> String {
    match (old, new) {
        (_, None) => "gone".into(),
        _ if old == new => "same".into(),
        (None | Some(0), _) => "new".into(),
        (Some(old), Some(new)) => format!("{:+.1}%", rise(old, new)),
    }
}

fn figures(title: &str, header: &str, rows: Vec<Row>) -> Table {
    let rows = rows.into_iter().map(|(name, [old, new])| {
        let change = match (old.unwrap_or(0), new.unwrap_or(0)) {
            (from, to) if to > from => format!("+{}", grouped(to - from)),
            (from, to) if to < from => format!("-{}", grouped(from - to)),
            _ => "0".into(),
        };
        let show = |value: Option<u64>| value.map_or("-".into(), grouped);
        vec![name, show(old), show(new), change, relative(old, new)]
    });
    Table::new(title, &[header], &["Before", "After", "Change", "Relative"], rows)
}

fn settings(profile: &Profile) -> Vec<(String, String)> {
    let target = &profile.target;
    let mut all =
        vec![("simulator".into(), profile.simulator.clone()), ("target".into(), target.name.clone())];
    all.extend(Target::FIELDS.iter().filter_map(|&field| Some((field.into(), target.get(field)?))));
    for input in &profile.inputs {
        all.push((
            format!("tensor {}", input.name),
            format!("{}{:?}, {}", input.dtype, input.shape, input.mapping),
        ));
    }
    for operation in &profile.operations {
        all.push((format!("operation {}", operation.name), operation.what.clone()));
        all.push((format!("plan of {}", operation.name), operation.plan.clone()));
    }
    all
}

fn totals(profile: &Profile) -> Vec<(String, u64)> {
    let (cycles, memory) = (profile.execution.cycles, &profile.execution.memory);
    let totals = [
        ("total cycles", cycles.total),
        ("compute", cycles.compute),
        ("exchange", cycles.exchange),
        ("sync", cycles.sync),
        ("host, not in the total", cycles.host),
        ("peak tile bytes", memory.peak_tile_bytes),
        ("bytes that do not fit", memory.excess_bytes),
    ];
    totals.map(|(name, value)| (name.into(), value)).into()
}

fn fullest_tile(profile: &Profile) -> Vec<(String, u64)> {
    let memory = &profile.execution.memory;
    let on_tile = |bytes: &sim::PerTile| bytes.iter().nth(memory.peak_tile).unwrap_or(0);
    let held = memory.categories.iter().map(|(held, bytes)| (category(*held).into(), on_tile(bytes)));
    held.filter(|&(_, bytes)| bytes > 0).collect()
}
