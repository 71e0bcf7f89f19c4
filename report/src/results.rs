//! A run's tensors, for a person and as JSON.

use formats::{Finished, Output};
use popops::StoredType;
use popops::levels::RoundedLevels;
use popops::options::Bins;
use popops::workload::Number;
use serde_json::{Value, json};
use sim::{DType, HostTensor};

use crate::table::{Table, grouped, printable, share};
use crate::{breakdown, terminal};

/// Elements of one result in the summary.
const SHOWN_VALUES: usize = 10;
/// Rows of a histogram in the summary.
const SHOWN_BINS: usize = 64;
/// Elements of one result in the JSON object.
const JSON_VALUES: usize = 4096;
/// Characters in the longest bar of a histogram.
const BAR: f64 = 24.0;

/// What was computed and what came out, then what it cost.
pub fn summary(finished: &Finished) -> String {
    let Finished { outputs, profile } = finished;
    let is_stream = profile.workload.as_ref().is_some_and(|workload| workload.stream);
    let work =
        if is_stream { breakdown::streamed(profile).to_string() } else { terminal::operations(profile) };
    work + &tensors(outputs) + "\n" + &terminal::summary(profile)
}

/// Each result's type, shape and first values.
pub fn tensors(outputs: &[Output]) -> String {
    let mut text = String::new();
    for output @ Output { name, tensor, dtype, bins } in outputs {
        let title = format!("{name}: {}{:?}", output.numpy_dtype(), tensor.shape());
        text += &match bins {
            Some((levels, bins)) => histogram(title, tensor, levels, *bins),
            None => {
                let more = if tensor.len() > SHOWN_VALUES { ", ..." } else { "" };
                let values = Vec::from_iter(shown(tensor, *dtype).take(SHOWN_VALUES)).join(", ") + more;
                let values = if tensor.shape().is_empty() { values } else { format!("[{values}]") };
                format!("  {} = {values}\n", printable(&title))
            }
        };
    }
    text
}

fn histogram(title: String, counts: &HostTensor, levels: &RoundedLevels, bins: Bins) -> String {
    let sizes = Vec::from_iter(
        Number::all(counts).map(Number::to_f64).map(|size| if size.is_finite() { size } else { 0.0 }),
    );
    let (total, largest) = (sizes.iter().sum::<f64>(), sizes.iter().copied().fold(1.0, f64::max));
    let edges = Vec::from_iter(shown(&levels.tensor, levels.tensor.dtype().into()).take(SHOWN_BINS + 1));
    let level = |index: usize| &edges[index];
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
pub fn json(Finished { outputs, profile }: &Finished) -> Value {
    let mut object = terminal::json(profile);
    object["inputs"] = json!(profile.inputs);
    object["operations"] = json!(profile.operations);
    object["results"] = tensors_json(outputs);
    object
}

/// Each result's type and shape, and the values of a small one, by name.
pub fn tensors_json(outputs: &[Output]) -> Value {
    let results = outputs.iter().map(|output @ Output { name, tensor, dtype, bins }| {
        let mut result = json!({"dtype": output.numpy_dtype(), "shape": tensor.shape()});
        if tensor.len() <= JSON_VALUES {
            result["values"] = exact(tensor, *dtype);
            if let Some((levels, _)) = bins {
                result["levels"] = exact(&levels.tensor, levels.tensor.dtype().into());
            }
        }
        (name.clone(), result)
    });
    Value::Object(results.collect())
}

/// Each element, in as few digits as tell it from its neighbours in f32 or f64.
fn shown(tensor: &HostTensor, dtype: StoredType) -> impl Iterator<Item = String> {
    Number::all(tensor).map(move |number| match dtype.on_chip() {
        _ if dtype == StoredType::Bool => (number.to_f64() != 0.0).to_string(),
        DType::F16 | DType::F32 => format!("{:?}", number.to_f32()),
        _ => number.to_string(),
    })
}

/// Each element's exact value. JSON has no NaN or infinity, so those are strings.
fn exact(tensor: &HostTensor, dtype: StoredType) -> Value {
    Value::from_iter(Number::all(tensor).map(|number| match number {
        _ if dtype == StoredType::Bool => json!(number.to_f64() != 0.0),
        Number::Float(value) if !value.is_finite() => json!(value.to_string()),
        _ => json!(number),
    }))
}
