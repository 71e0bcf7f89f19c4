//! One operation on every tensor of a file whose name matches a pattern.

use popops::StoredType;
use popops::options::{Bins, CountType};
use popops::workload::{Input, Number, RunError, Source, Step, Workload};
use sim::{DType, HostTensor, ShapeError};

use crate::{Error, Job, Operation, Output};

/// The running total, and the counts to go on from.
const TOTAL: &str = "counts";
const BY_TENSOR: &str = "counts_by_tensor";

impl Job {
    /// The workload that streams each tensor through this job's operation, if its `tensor` is a pattern. Results
    /// are called `TENSOR/RESULT`.
    pub(crate) fn over_tensors(&self) -> Result<Option<Workload>, Error> {
        let (Some(operation), Some(input)) = (&self.operation, self.workload.inputs.first()) else {
            return Ok(None);
        };
        let (Some(Source::File(path)), Some(pattern)) = (&input.source, &input.tensor) else {
            return Ok(None);
        };
        let Some(names) = self.loader.open(path)?.matching(pattern)? else { return Ok(None) };
        if matches!(operation, Operation::Median { grad: Some(_), .. }) {
            return Err(Error::GradientOfSeveral);
        }
        let mut workload = Workload { stream: true, steps: Vec::new(), ..self.workload.clone() };
        let running = workload.inputs.split_off(1);
        workload.outputs = running.iter().map(|counts| counts.name.clone()).collect();
        workload.inputs = running;
        let mut operation = operation.clone();
        if let Operation::Histogram { update, counts, levels, bins, .. } = &mut operation
            && update.take().is_some()
        {
            let (running, levels) =
                (&mut workload.inputs[0], levels.load(&self.loader).map_err(RunError::Load)?.values().len());
            running.shape = Some(vec![if *bins == Bins::Open { levels + 1 } else { levels - 1 }]);
            *counts =
                Some(if running.dtype == Some(StoredType::F32) { CountType::F32 } else { CountType::U32 });
        }
        for name in names {
            let steps = operation.steps(&name, Some(&name));
            workload.outputs.extend(steps.iter().flat_map(Step::writes).cloned());
            workload.steps.extend(steps);
            workload.inputs.push(Input { name: name.clone(), tensor: Some(name), ..input.clone() });
        }
        Ok(Some(workload))
    }
}

/// Whether `workload` is a stream of histograms, whose outputs are [joined](join_counts).
pub(crate) fn joins_counts(workload: &Workload) -> bool {
    let is_counted = |step: &Step| matches!(step, Step::Histogram(op) if op.output == Some(format!("{}/counts", op.input)));
    let outputs = workload.steps.iter().flat_map(Step::writes);
    let is_all = outputs.eq(workload.outputs.iter().filter(|&name| name != TOTAL));
    workload.stream && is_all && !workload.steps.is_empty() && workload.steps.iter().all(is_counted)
}

/// The names of the results of [`join_counts`].
pub(crate) fn joined_names() -> Vec<String> {
    vec![TOTAL.to_owned(), BY_TENSOR.to_owned()]
}

/// Stacks the tensors' counts, and adds them up on the host. Totals that u32 cannot hold are u64.
pub(crate) fn join_counts(outputs: Vec<Output>) -> Result<Vec<Output>, ShapeError> {
    let Some(last) = outputs.last() else { return Ok(outputs) };
    let rows = Vec::from_iter(
        outputs.iter().filter(|output| output.name != TOTAL).map(|output| output.tensor.bytes()),
    );
    let (dtype, bins) = (last.tensor.dtype(), last.tensor.len());
    let stacked =
        HostTensor::build(dtype, &[rows.len(), bins], |bytes| bytes.copy_from_slice(&rows.concat()))?;
    let mut sums = vec![0.0; bins];
    for output in &outputs {
        sums.iter_mut().zip(Number::all(&output.tensor)).for_each(|(sum, count)| *sum += count.to_f64());
    }
    let total = match dtype {
        DType::F32 => HostTensor::vector(&Vec::from_iter(sums.iter().map(|&sum| sum as f32))),
        _ if sums.iter().all(|&sum| sum <= u32::MAX.into()) => {
            HostTensor::vector(&Vec::from_iter(sums.iter().map(|&sum| sum as u32)))
        }
        _ => HostTensor::vector(&Vec::from_iter(sums.iter().map(|&sum| sum as u64))),
    };
    let output = |name: &str, tensor: HostTensor, bins| Output {
        name: name.to_owned(),
        dtype: StoredType::from(tensor.dtype()),
        tensor,
        bins,
    };
    Ok(vec![output(TOTAL, total, last.bins.clone()), output(BY_TENSOR, stacked, None)])
}
