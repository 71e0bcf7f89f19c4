//! The fields of an assembly vertex on the bench: data in, and results out.

use popops::workload::{Input, Loader, RunError};
use sim::asm::{Arguments, Assembly, Port, Run};

use crate::{Data, Error, FileLoader, Output};

/// Adds `inputs` to `arguments`, each in the type of its field, and gives a note for each conversion. Data that
/// the type would round is refused. The first is drawn with `seed` if it is random, the next with one more,
/// and so on.
pub fn load_fields(
    vertex: &Assembly,
    inputs: impl IntoIterator<Item = (String, Data)>,
    seed: u64,
    arguments: &mut Arguments,
) -> Result<Vec<String>, Error> {
    let (ports, mut loader, mut notes) = (vertex.ports(), FileLoader::default(), Vec::new());
    for (nth, (name, data)) in (0..).zip(inputs) {
        let Some(port) = ports.iter().find(|port| port.name == name && port.role.reads()) else {
            return Err(Error::NoField(name));
        };
        let (dtype, seed) = (Some(port.scalar.into()), Some(seed.wrapping_add(nth)));
        let mut input = Input { name, dtype, exact: true, seed, ..Input::default() };
        match data {
            Data::Source(source) => input.source = Some(source),
            Data::Array(array) => loader.provide(&input.name, array),
            Data::Declared(_) => {}
        }
        let (tensor, conversions) = loader.load(&input).map_err(RunError::Load)?;
        arguments.inputs.insert(input.name, tensor);
        notes.extend(conversions);
    }
    Ok(notes)
}

/// Each `Output` and `InOut` of `vertex` after `run`, in the order of its description.
pub fn written_fields(vertex: &Assembly, run: &Run) -> Vec<Output> {
    let output = |port: &Port| Output {
        name: port.name.to_owned(),
        dtype: port.scalar.into(),
        tensor: run.outputs[port.name].clone(),
        bins: None,
    };
    vertex.ports().iter().filter(|port| port.role.writes()).map(output).collect()
}
