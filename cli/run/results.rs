//! A run's tensors, for a person and as JSON.

use popops::Outcome;
use popops::levels::RoundedLevels;
use popops::options::Bins;
use popops::workload::{Built, Workload};
use serde_json::{Value, json};
use sim::{DType, HostTensor};

use crate::report::table::{Table, grouped, printable, share};
use crate::report::terminal;

/// Elements of one result in the summary.
const SHOWN_VALUES: usize = 10;
/// Rows of a histogram in the summary.
const SHOWN_BINS: usize = 64;
/// Elements of one result in the JSON object.
const JSON_VALUES: usize = 4096;
/// Characters in the longest bar of a histogram.
const BAR: f64 = 24.0;

/// What was computed and what came out, then what it cost.
pub fn summary(workload: &Workload, built: &Built, outcome: &Outcome) -> String {
    let mut text = terminal::operations(&outcome.profile);
    for name in &workload.outputs {
        let Some(tensor) = outcome.outputs.get(name) else { continue };
        let title = format!("{name}: {}{:?}", tensor.dtype(), tensor.shape());
        text += &match built.bins(name) {
            Some((levels, bins)) => histogram(title, tensor, levels, *bins),
            None => {
                let more = if tensor.len() > SHOWN_VALUES { ", ..." } else { "" };
                let values =
                    Vec::from_iter((0..tensor.len().min(SHOWN_VALUES)).map(|at| element(tensor, at)));
                let values = values.join(", ") + more;
                let values = if tensor.shape().is_empty() { values } else { format!("[{values}]") };
                format!("  {} = {values}\n", printable(&title))
            }
        };
    }
    text + "\n" + &terminal::summary(&outcome.profile)
}

fn histogram(title: String, counts: &HostTensor, levels: &RoundedLevels, bins: Bins) -> String {
    let sizes = Vec::from_iter((0..counts.len()).map(|bin| number(counts, bin).as_f64().unwrap_or(0.0)));
    let (total, largest) = (sizes.iter().sum::<f64>(), sizes.iter().copied().fold(1.0, f64::max));
    let level = |index| element(&levels.tensor, index);
    let is_last = |bin| bin + 1 == sizes.len();
    let range = |bin| match bins {
        Bins::Open if bin == 0 => format!("below {}", level(0)),
        Bins::Open if is_last(bin) => format!("from {}, and NaN", level(bin - 1)),
        Bins::Open => format!("[{}, {})", level(bin - 1), level(bin)),
        Bins::Closed => {
            format!("[{}, {}{}", level(bin), level(bin + 1), if is_last(bin) { "]" } else { ")" })
        }
    };
    let rows = sizes.iter().enumerate().take(SHOWN_BINS).map(|(bin, &size)| {
        let bar = format!("{:1$}", "#".repeat((BAR * size / largest).ceil() as usize), BAR as usize);
        let count = if size.fract() == 0.0 && size >= 0.0 { grouped(size as u64) } else { size.to_string() };
        vec![range(bin), count, share(size as u64, total as u64), bar]
    });
    let title = format!("{title}, with levels as {}", levels.tensor.dtype());
    let table = Table::new(title, &["Bin"], &["Count", "Share", ""], rows).to_string();
    match sizes.len().saturating_sub(SHOWN_BINS) {
        0 => table,
        more => format!("{table}  and {more} more bins; --out writes them all\n"),
    }
}

/// The `--json` object.
pub fn json(built: &Built, outcome: &Outcome) -> Value {
    let mut object = terminal::json(&outcome.profile);
    object["inputs"] = json!(outcome.profile.inputs);
    object["operations"] = json!(outcome.profile.operations);
    let results = outcome.outputs.iter().map(|(name, tensor)| {
        let all = |tensor| Value::from_iter((0..HostTensor::len(tensor)).map(|at| number(tensor, at)));
        let mut result = json!({"dtype": tensor.dtype(), "shape": tensor.shape()});
        if tensor.len() <= JSON_VALUES {
            result["values"] = all(tensor);
            if let Some((levels, _)) = built.bins(name) {
                result["levels"] = all(&levels.tensor);
            }
        }
        (name.clone(), result)
    });
    object["results"] = Value::Object(results.collect());
    object
}

/// An element in as few digits as tell it from its neighbours in f32.
fn element(tensor: &HostTensor, index: usize) -> String {
    sim::with_element!(tensor.dtype(), T => format!("{:?}", tensor.values::<T>().unwrap_or_default()[index]))
}

/// An element's exact value. JSON has no NaN or infinity, so those are strings.
fn number(tensor: &HostTensor, index: usize) -> Value {
    fn at<T: sim::Element>(tensor: &HostTensor, index: usize) -> T {
        tensor.values().unwrap_or_default()[index]
    }
    let float = |value: f64| if value.is_finite() { value.into() } else { value.to_string().into() };
    match tensor.dtype() {
        DType::F16 => float(at::<sim::f16>(tensor, index).into()),
        DType::F32 => float(at::<f32>(tensor, index).into()),
        DType::F64 => float(at(tensor, index)),
        DType::I32 => at::<i32>(tensor, index).into(),
        DType::U32 => at::<u32>(tensor, index).into(),
        DType::I64 => at::<i64>(tensor, index).into(),
        DType::U64 => at::<u64>(tensor, index).into(),
    }
}
