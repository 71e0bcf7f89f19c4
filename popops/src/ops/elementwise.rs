//! Operations that map each element to another, on the tile that holds it.

use codelets::basic::{Abs, Cast};
use sim::{DType, Graph, Program, Series, Tensor, TileRanges, Vertex};

use crate::views::{ConnectViews, Views};
use crate::{Builder, Error, Result, StoredType};

impl Builder {
    /// `input` as `dtype`. Floats round to nearest. They truncate to integers and saturate, and a NaN gives 0.
    /// Integers wrap. The result never shares storage with `input`.
    pub fn cast(&mut self, name: &str, input: &Tensor, dtype: DType) -> Result<Tensor> {
        self.cast_to(name, input, dtype.into())
    }

    /// [`cast`](Self::cast) to a type that the chip may lack: a narrow integer, or a boolean, which says whether
    /// an element is not zero. The result has the wider type that holds it on the chip.
    pub fn cast_to(&mut self, name: &str, input: &Tensor, to: StoredType) -> Result<Tensor> {
        let what = format!("cast of {}{:?} to {to}", input.dtype(), input.shape());
        let bits = match to {
            _ if to == input.dtype().into() => return self.duplicate(name, what, input),
            StoredType::Bool => 1,
            _ if to.on_chip().is_float() && to != to.on_chip().into() => return Err(Error::NoSuchCast(to)),
            _ => 8 * to.bytes() as u16,
        };
        self.map(name, what, input, to.on_chip(), Cast { from: input.dtype(), to: to.on_chip(), bits })
    }

    /// The magnitudes of `input`, as a new tensor. The most negative integer stays as it is.
    pub fn abs(&mut self, name: &str, input: &Tensor) -> Result<Tensor> {
        let what = format!("abs of {}{:?}", input.dtype(), input.shape());
        match input.dtype() {
            DType::U32 | DType::U64 => self.duplicate(name, what, input),
            dtype => self.map(name, what, input, dtype, Abs(dtype)),
        }
    }

    /// The values stay as they are, but a later write to one tensor must not reach the other.
    fn duplicate(&mut self, name: &str, what: String, input: &Tensor) -> Result<Tensor> {
        let result = self.graph.add_like(name, input.dtype(), input)?;
        self.unplanned(name, what, input, Program::Copy(input.clone(), result.clone()));
        Ok(result)
    }

    fn map(
        &mut self,
        name: &str,
        what: String,
        input: &Tensor,
        dtype: DType,
        vertex: impl Vertex,
    ) -> Result<Tensor> {
        let graph = &mut self.graph;
        let result = graph.add_like(name, dtype, input)?;
        let ranges = graph.tile_ranges(&result, usize::MAX)?;
        let ((tiles, from), (_, to)) = (shares(graph, &ranges, input)?, shares(graph, &ranges, &result)?);
        let set = graph.add_compute_set(vertex.name());
        graph.add_array(set, tiles, vertex).connect_views("from", &from).connect_views("to", &to);
        graph.check_size()?;
        self.unplanned(name, what, input, Program::Execute(set));
        Ok(result)
    }
}

/// The tiles of a tensor that was [added like](Graph::add_like) another and has these `ranges`, and each one's part of
/// `tensor`. With no ranges, `tensor` must be the same view of a variable that is mapped alike, as that other is.
pub(super) fn shares(graph: &Graph, ranges: &Option<TileRanges>, tensor: &Tensor) -> Result<(Series, Views)> {
    match ranges {
        Some(ranges) => gathered(tensor, ranges.clone()),
        None => Views::of_shares(graph, tensor),
    }
}

/// The tiles that have some of `ranges`, and each one's ranges of `tensor`, joined.
fn gathered(tensor: &Tensor, mut ranges: TileRanges) -> Result<(Series, Views)> {
    ranges.sort_by_key(|&(_, tile)| tile);
    let (mut tiles, mut shares) = (Series::default(), Views::like(tensor)?);
    for ranges in ranges.chunk_by(|a, b| a.1 == b.1) {
        tiles.push(ranges[0].1);
        shares.push(ranges.iter().map(|(range, _)| (tensor, range.clone())))?;
    }
    Ok((tiles, shares))
}

#[cfg(test)]
mod tests {
    use sim::{HostTensor, Target};

    use super::*;
    use crate::Mapping;

    #[test]
    fn any_view_is_mapped_with_no_exchange() {
        let values = Vec::from_iter((0..7 * 45).map(|x| 100 - x));
        for mapping in [Mapping::Linear, Mapping::Transposed, Mapping::Cyclic(3), Mapping::Tile(2)] {
            for (axis, range) in [(0, 0..7), (0, 2..5), (1, 1..44), (1, 3..3)] {
                let mut builder = Builder::new(&Target { tiles: 5, ..Target::mk2() }).unwrap();
                let input = builder.input("x", DType::I32, &[7, 45], &mapping).unwrap();
                let view = input.slice(axis, range).unwrap().transpose(&[axis, 1 - axis]).unwrap();
                let same = builder.cast("same", &view, DType::I32).unwrap();
                let again = builder.cast("again", &same, DType::I32).unwrap();
                let halves = builder.cast("halves", &again, DType::F16).unwrap();
                let magnitudes = builder.abs("magnitudes", &halves).unwrap();
                let wide = builder.cast("wide", &magnitudes, DType::I64).unwrap();
                builder.output("view", &view);
                builder.output("wide", &wide);
                let run = builder.run(&[("x", HostTensor::new(&[7, 45], &values).unwrap())]).unwrap();
                let expected =
                    run.outputs["view"].values::<i32>().unwrap().iter().map(|&x| i64::from(x).abs());
                assert_eq!(run.outputs["wide"].values::<i64>().unwrap(), Vec::from_iter(expected));
                assert!(run.profile.execution.cycles.exchange == 0, "{mapping}");
            }
        }
    }
}
