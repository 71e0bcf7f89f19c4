//! An assembly vertex, run on each tile's share of a tensor.

use std::collections::BTreeMap;

use sim::asm::{Assembly, FieldProblem, Port, Role};
use sim::{DType, Graph, Program, Series, Tensor, Vertex};

use super::elementwise::shares;
use crate::views::{ConnectViews, Views};
use crate::{Builder, Error, Result};

/// How the fields of a vertex are spread over tiles.
///
/// The *lead* is the first field that takes a tensor of any length and is not `whole`. Each tile that holds some of its
/// tensor runs the vertex on that share, and on the same share of each field that is `like` it.
pub(crate) struct Spread<'v> {
    lead: &'v str,
    fields: Vec<Port<'v>>,
}

impl<'v> Spread<'v> {
    pub(crate) fn new(vertex: &'v Assembly, whole: &[String]) -> Result<Self> {
        let mut fields = vertex.ports();
        fields.retain(|port| port.role.reads() || port.role.writes());
        if let Some(name) =
            whole.iter().find(|name| !fields.iter().any(|port| port.name == *name && port.role.reads()))
        {
            return Err(misuse(name, "the vertex has no Input or InOut of this name"));
        }
        let is_open = |port: &&Port| {
            port.len.is_none() && port.like.is_none() && !whole.iter().any(|name| name == port.name)
        };
        let lead = fields.iter().filter(is_open).find(|port| port.role.reads());
        let lead = lead
            .ok_or_else(|| misuse(vertex.name(), "it has no input of any length to share among the tiles"))?
            .name;
        match fields.iter().filter(is_open).find(|port| port.name != lead) {
            Some(port) if port.role.reads() => Err(misuse(
                port.name,
                "describe it with `like` to share it among the tiles, or name it in `whole` to give each tile all of it",
            )),
            Some(port) => Err(misuse(port.name, "describe it with `len` or `like`")),
            None => Ok(Self { lead, fields }),
        }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Port<'v>> {
        self.fields.iter().find(|port| port.name == name)
    }

    fn is_shared(&self, port: &Port) -> bool {
        port.name == self.lead || port.like == Some((self.lead, 0))
    }

    /// The shape of a field on a machine of `tiles` tiles. One that is written and not shared has a row for each tile.
    pub(crate) fn shape<'s>(
        &self,
        port: &Port,
        tiles: usize,
        given: impl Fn(&str) -> Option<&'s [usize]>,
    ) -> Result<Vec<usize>> {
        let given = |name| given(name).ok_or_else(|| misuse(name, "it needs a tensor"));
        Ok(match (port.len, port.like) {
            _ if self.is_shared(port) => given(self.lead)?.to_vec(),
            (_, Some((other, _))) if other == self.lead => {
                return Err(misuse(port.name, "`plus` cannot be shared among tiles"));
            }
            (Some(len), _) => vec![tiles, len],
            (_, like) => {
                let (model, plus) = like.unwrap_or((port.name, 0));
                vec![tiles, given(model)?.iter().product::<usize>() + plus]
            }
        })
    }
}

pub(crate) fn misuse(name: &str, rule: &'static str) -> Error {
    Error::AssemblyField { name: name.to_owned(), rule }
}

impl Builder {
    /// Runs `vertex` on each tile that holds part of its first input, and gives each `Output` and `InOut` as a new tensor.
    ///
    /// A field that is `like` that input is shared among the tiles in the same way. Each tile gets all of an input that
    /// has a `len` or is named in `whole`. Any other result has a row for each tile that ran.
    pub fn assembly(
        &mut self,
        name: &str,
        vertex: &Assembly,
        inputs: &BTreeMap<String, Tensor>,
        whole: &[String],
    ) -> Result<BTreeMap<String, Tensor>> {
        sim::asm::check_target(self.graph.target())?;
        let spread = Spread::new(vertex, whole)?;
        if let Some(name) =
            inputs.keys().find(|name| !spread.field(name).is_some_and(|port| port.role.reads()))
        {
            return Err(misuse(name, "the vertex has no Input or InOut of this name"));
        }
        let input = |name: &str| inputs.get(name).ok_or_else(|| misuse(name, "it needs a tensor"));
        let (lead, graph, mut program) = (input(spread.lead)?, &mut self.graph, Vec::new());
        let ranges = graph.trial(|graph| {
            graph.add_like("", lead.dtype(), lead).and_then(|like| graph.tile_ranges(&like, usize::MAX))
        })?;
        let (tiles, _) = shares(graph, &ranges, lead)?;
        let (mut results, mut connections) = (BTreeMap::new(), Vec::new());
        for (field, port) in
            vertex.fields().iter().filter_map(|field| Some((field.name(), spread.field(field.name())?)))
        {
            let given = port.role.reads().then(|| input(field)).transpose()?;
            let shape = spread.shape(port, tiles.len(), |name| inputs.get(name).map(Tensor::shape))?;
            let (label, dtype, is_shared) =
                (format!("{name}/{field}"), port.scalar.dtype(), spread.is_shared(port));
            given.map(|given| check(port, given, is_shared.then_some(&shape))).transpose()?;
            let is_in_place =
                port.role == Role::Input && (!is_shared || ranges.is_some() || field == spread.lead);
            let tensor = match given {
                Some(given) if is_in_place => given.clone(),
                _ if is_shared => graph.add_like(label, dtype, lead)?,
                _ => a_row_on_each(graph, &tiles, label, dtype, shape[1])?,
            };
            if let Some(given) = given.filter(|_| !is_in_place) {
                let copies = if is_shared { given.clone() } else { given.broadcast(tiles.len())? };
                program.push(Program::Copy(copies, tensor.clone()));
            }
            let views = match (is_shared, port.role) {
                (true, _) => shares(graph, &ranges, &tensor)?.1,
                (false, Role::Input) => Views::of(&tensor, Series::strided(0..tensor.len(), tiles.len(), 0)),
                (false, _) => Views::of(&tensor, Series::rows(tiles.len(), shape[1])),
            };
            connections.push((field, views));
            results.extend(port.role.writes().then(|| (field.to_owned(), tensor)));
        }
        let set = graph.add_compute_set(vertex.name());
        connections.iter().fold(graph.add_array(set, tiles, vertex.clone()), |all, (field, views)| {
            all.connect_views(field, views)
        });
        program.push(Program::Execute(set));
        self.unplanned(
            name,
            format!("{} on {}{:?}", vertex.name(), lead.dtype(), lead.shape()),
            lead,
            program.into(),
        );
        Ok(results)
    }
}

fn check(port: &Port, given: &Tensor, shape: Option<&Vec<usize>>) -> Result<()> {
    let problem = match (port.len, shape) {
        _ if given.dtype() != port.scalar.dtype() => {
            FieldProblem::WrongType { declared: port.scalar.dtype(), found: given.dtype() }
        }
        (Some(needed), _) if needed != given.len() => FieldProblem::WrongSize { needed, found: given.len() },
        (_, Some(shape)) if shape != given.shape() => {
            return Err(misuse(port.name, "it must have the shape of the field that it is like"));
        }
        _ => return Ok(()),
    };
    Err(sim::asm::Error::Field { name: port.name.to_owned(), problem }.into())
}

fn a_row_on_each(
    graph: &mut Graph,
    tiles: &Series,
    name: String,
    dtype: DType,
    len: usize,
) -> Result<Tensor> {
    let rows = graph.add_variable(name, dtype, &[tiles.len(), len])?;
    for (row, tile) in tiles.iter().enumerate() {
        graph.set_tile_mapping(&rows.index(0, row)?, tile)?;
    }
    Ok(rows)
}
