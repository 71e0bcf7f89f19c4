//! What a profile is of, and what qualifies its figures. Every view starts or ends with these.

use std::collections::{BTreeSet, HashMap};

use popops::profile::Profile;
use popops::workload::{Input, Source};

use crate::table::grouped;

pub const ESTIMATED: &str = "Estimated: no data was run.";
pub const DATA_DEPENDENT: &str = "Data-dependent: other data could give other cycles.";

/// The inputs that get a line each.
const INPUTS: usize = 4;

/// The machine and its overrides, in one line.
pub fn machine(profile: &Profile) -> String {
    let target = &profile.target;
    let chips = if target.chips > 1 { format!("{} chips of ", target.chips) } else { String::new() };
    let plural = if target.tiles == 1 { "" } else { "s" };
    let mut line =
        format!("{}, {chips}{} tile{plural} at {} MHz", target.name, target.tiles, target.clock_mhz);
    if !profile.chip.is_empty() && profile.chip != target.name {
        line += &format!(", based on {}", profile.chip);
    }
    if !profile.overrides.is_empty() {
        line += &format!(
            ", with {}",
            Vec::from_iter(profile.overrides.iter().map(ToString::to_string)).join(", ")
        );
    }
    line
}

fn declared(profile: &Profile) -> &[Input] {
    profile.workload.as_ref().map_or(&[], |workload| &workload.inputs)
}

/// Each input's name, with its type, mapping and origin.
pub fn inputs(profile: &Profile) -> impl Iterator<Item = (&str, String)> {
    let declared: HashMap<_, _> = declared(profile).iter().map(|input| (&input.name, input)).collect();
    profile.inputs.iter().map(move |input| {
        let origin = declared.get(&input.name).and_then(|input| input.origin());
        let origin = origin.map_or(String::new(), |origin| format!(", from {origin}"));
        (input.name.as_str(), format!("{}{:?}, {}{origin}", input.dtype, input.shape, input.mapping))
    })
}

/// The machine, the workload's settings and its inputs, a line each.
pub fn setup(profile: &Profile) -> Vec<String> {
    let mut lines = vec![format!("On {}", machine(profile))];
    if let Some(workload) = &profile.workload {
        let file = popops::Machine::from(workload).file().map(|file| ("target", file.display().to_string()));
        let settings =
            file.into_iter().chain(workload.settings()).map(|(name, value)| format!("{name} {value}"));
        let settings = Vec::from_iter(settings).join(", ");
        lines.extend((!settings.is_empty()).then(|| format!("Using {settings}")));
    }
    lines.extend(inputs(profile).take(INPUTS).map(|(name, what)| format!("For {name}: {what}")));
    if profile.inputs.len() > INPUTS {
        let files = declared(profile).iter().skip(INPUTS).filter_map(|input| match &input.source {
            Some(Source::File(path)) => Some(path.display().to_string()),
            _ => None,
        });
        let files = Vec::from_iter(BTreeSet::from_iter(files)).join(", ");
        let from = if files.is_empty() { "" } else { ", from " };
        lines.push(format!("And {} more{from}{files}", profile.inputs.len() - INPUTS));
    }
    lines
}

/// What an older format did not record.
pub fn lacks(profile: &Profile) -> &'static [&'static str] {
    match profile.version {
        1 => &[
            "listings",
            "exchanges' ports",
            "the step of peak memory",
            "gaps in each step's memory",
            "how many workers a vertex occupies",
            "overrides other than its workload's",
        ],
        _ => &[],
    }
}

/// [`lacks`], as a sentence.
fn age(profile: &Profile) -> Option<String> {
    let (last, others) = lacks(profile).split_last()?;
    let (version, others) = (profile.version, others.join(", "));
    Some(format!("Older profile: format version {version} lacks {others} and {last}."))
}

/// What qualifies the figures.
pub fn caveats(profile: &Profile) -> Vec<String> {
    let execution = &profile.execution;
    let excess = execution.memory.excess_bytes;
    let oversize = format!("Does not fit: the fullest tile is {} bytes over.", grouped(excess));
    let fields = Vec::from_iter(profile.overrides.iter().map(|changed| changed.field.as_str())).join(", ");
    let changed = format!("Extrapolated: the real chip differs in {fields}.");
    let caveats = [
        (profile.estimated, ESTIMATED),
        (execution.steps.iter().any(|step| step.data_dependent), DATA_DEPENDENT),
        (profile.target.is_extrapolated(), "Extrapolated: the real chip has fewer tiles."),
        (!fields.is_empty(), &changed),
        (excess > 0, &oversize),
    ];
    let caveats = caveats.into_iter().filter(|caveat| caveat.0).map(|caveat| caveat.1.to_owned());
    caveats
        .chain(profile.warnings.iter().map(|warning| format!("Warning: {warning}")))
        .chain(age(profile))
        .collect()
}
