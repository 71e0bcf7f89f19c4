//! The values of a running graph's variables.
//!
//! The host keeps each variable in row-major order, whatever its mapping. That is safe because the
//! compiler lets a vertex reach only what is on its tile or what a timed exchange brings there.

use std::ops::Range;

use super::strided;
use crate::compile::Uses;
use crate::graph::Constant;
use crate::host::buffer::Buffer;
use crate::tensor::Piece;
use crate::tensor::footprint::Footprint;
use crate::{Graph, HostTensor, Result, ShapeError, Tensor, threads};

/// Freed buffers that are kept for reuse, which saves faulting their pages in again.
const SPARES: usize = 4;

enum Data {
    Absent,
    /// An input or a constant, used where it lies until something writes to it.
    Borrowed(HostTensor),
    Owned(Buffer),
}

pub(crate) struct Store<'g> {
    graph: &'g Graph,
    data: Vec<Data>,
    written: Vec<Footprint>,
    spares: Vec<Buffer>,
}

impl<'g> Store<'g> {
    pub(crate) fn new(graph: &'g Graph) -> Result<Self> {
        let (data, written) =
            graph.variables.iter().map(|variable| (Data::Absent, Footprint::new(variable.len))).unzip();
        let mut store = Self { graph, data, written, spares: Vec::new() };
        for (index, variable) in graph.variables.iter().enumerate() {
            let count = |bytes: &mut [u8]| {
                bytes
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(0..=u32::MAX)
                    .for_each(|(word, n)| *word = n.to_ne_bytes());
            };
            match &variable.constant {
                Some(Constant::Values(values)) => store.adopt(index, values),
                Some(Constant::Positions) => {
                    store.adopt(index, &HostTensor::build(variable.dtype, &[variable.len], count)?);
                }
                None => {}
            }
        }
        Ok(store)
    }

    pub(crate) fn adopt(&mut self, variable: usize, values: &HostTensor) {
        self.data[variable] = Data::Borrowed(values.clone());
        self.written[variable].fill();
    }

    pub(crate) fn release(&mut self, variable: usize) {
        self.written[variable] = Footprint::new(self.graph.variables[variable].len);
        if let Data::Owned(buffer) = std::mem::replace(&mut self.data[variable], Data::Absent) {
            self.spares.insert(0, buffer);
            self.spares.truncate(SPARES);
        }
    }

    /// Whether a step reads only variables that are wholly written, so that no piece needs checking.
    pub(crate) fn has_all(&self, uses: &Uses) -> bool {
        uses.reads.iter().all(|&variable| self.written[variable].is_whole())
    }

    /// The variable's name and an element of `piece`, if there is one that was never written.
    pub(crate) fn unwritten(&mut self, piece: &Piece) -> Option<(String, usize)> {
        let element = self.written[piece.variable].first_outside(&piece.block)?;
        Some((self.graph.variables[piece.variable].name.clone(), element))
    }

    /// Records a step's writes. `pieces` is only looked at if some variable is written in part.
    pub(crate) fn mark(&mut self, uses: &Uses, pieces: impl Iterator<Item = Piece>) {
        for (&variable, _) in
            uses.writes.iter().filter(|&(&variable, &count)| count == self.graph.variables[variable].len)
        {
            self.written[variable].fill();
        }
        if !uses.writes.keys().all(|&variable| self.written[variable].is_whole()) {
            pieces.for_each(|piece| self.written[piece.variable].insert(&piece.block));
        }
    }

    /// Takes a variable's buffer out, with its values, until it is [`put`](Self::put) back.
    fn take(&mut self, variable: usize) -> Result<Buffer> {
        let old = match std::mem::replace(&mut self.data[variable], Data::Absent) {
            Data::Owned(buffer) => return Ok(buffer),
            old => old,
        };
        let len = self.graph.variables[variable].len * self.graph.variables[variable].dtype.bytes();
        let spare =
            self.spares.iter().position(|spare| spare.len() == len).map(|at| self.spares.swap_remove(at));
        let mut buffer = spare.or_else(|| Buffer::zeroed(len)).ok_or(ShapeError::HostMemory(len))?;
        if let Data::Borrowed(values) = old {
            buffer.copy_from_slice(values.bytes());
        }
        Ok(buffer)
    }

    fn put(&mut self, variable: usize, buffer: Buffer) {
        self.data[variable] = Data::Owned(buffer);
    }

    pub(super) fn bytes(&self, variable: usize) -> &[u8] {
        match &self.data[variable] {
            Data::Absent => &[],
            Data::Borrowed(values) => values.bytes(),
            Data::Owned(buffer) => buffer,
        }
    }

    pub(super) fn copy_of(&self, variable: usize) -> Result<Buffer> {
        let values = self.bytes(variable);
        let mut copy = Buffer::zeroed(values.len()).ok_or(ShapeError::HostMemory(values.len()))?;
        copy.copy_from_slice(values);
        Ok(copy)
    }

    /// Copies a tensor's elements out, on up to `threads` threads.
    pub(crate) fn read(&self, tensor: &Tensor, out: &mut [u8], threads: usize) {
        let size = tensor.dtype().bytes();
        let threads = threads::useful(threads, out.len());
        let share = tensor.len().div_ceil(threads).max(1);
        threads::share(
            threads,
            out.chunks_mut(share * size).zip((0..).step_by(share)),
            |(mut out, first)| {
                tensor.pieces.select_range(first..first + out.len() / size, &mut |variable, block| {
                    let part = out.split_off_mut(..block.len() * size).expect("room for the tensor");
                    strided::gather(size, self.bytes(variable), block, part);
                });
            },
        );
    }

    pub(crate) fn write(&mut self, tensor: &Tensor, mut bytes: &[u8]) -> Result<()> {
        let size = tensor.dtype().bytes();
        for piece in &tensor.pieces {
            let mut buffer = self.take(piece.variable)?;
            piece.block.for_each_run(|run| {
                buffer[scaled(&run, size)]
                    .copy_from_slice(bytes.split_off(..run.len() * size).expect("a value for each element"));
            });
            self.put(piece.variable, buffer);
        }
        Ok(())
    }

    pub(crate) fn copy(&mut self, from: &Tensor, to: &Tensor, threads: usize) -> Result<()> {
        let size = to.dtype().bytes();
        if self.graph.is_variable(from)
            && self.graph.is_variable(to)
            && let Data::Borrowed(values) = &self.data[from.pieces[0].variable]
        {
            self.data[to.pieces[0].variable] = Data::Borrowed(values.clone());
            return Ok(());
        } else if let [piece] = &*to.pieces
            && from.pieces.iter().all(|source| source.variable != piece.variable)
        {
            // Walking the destination in its own order turns a transposed write into a transposed read.
            let mut sorted = Vec::new();
            piece.block.sorted(0, &mut |block, places, _| sorted.push((block.as_range(), places)));
            if let [(Some(range), places)] = &*sorted {
                let mut source = Tensor::empty(from.graph, from.dtype(), &[from.len()]);
                from.select(places, &mut |variable, block| source.push(variable, block));
                let mut buffer = self.take(piece.variable)?;
                self.read(&source, &mut buffer[scaled(range, size)], threads);
                self.put(piece.variable, buffer);
                return Ok(());
            }
        }
        let values = HostTensor::build(from.dtype(), &[from.len()], |out| self.read(from, out, threads))?;
        self.write(to, values.bytes())
    }

    /// Lends the variables to the threads of one compute set.
    pub(crate) fn lend(&mut self, uses: &Uses) -> Result<Lent<'_>> {
        for &variable in uses.writes.keys() {
            let buffer = self.take(variable)?;
            self.put(variable, buffer);
        }
        let mut variables = rustc_hash::FxHashMap::default();
        for &variable in uses.reads.iter().filter(|variable| !uses.writes.contains_key(variable)) {
            let bytes = self.bytes(variable);
            variables.insert(variable, (bytes.as_ptr().cast_mut(), bytes.len(), false));
        }
        for &variable in uses.writes.keys() {
            if let Data::Owned(buffer) = &mut self.data[variable] {
                variables.insert(variable, (buffer.as_mut_ptr(), buffer.len(), true));
            }
        }
        Ok(Lent { variables, store: std::marker::PhantomData })
    }
}

pub(crate) fn scaled(elements: &Range<usize>, size: usize) -> Range<usize> {
    elements.start * size..elements.end * size
}

/// Variables that several threads use at once: each one's address and length, and whether it is written.
pub(crate) struct Lent<'s> {
    variables: rustc_hash::FxHashMap<usize, (*mut u8, usize, bool)>,
    store: std::marker::PhantomData<&'s mut [u8]>,
}

// SAFETY: the pointers are only followed in `shared` and `exclusive`, whose callers keep threads apart.
#[allow(unsafe_code)]
unsafe impl Sync for Lent<'_> {}

#[allow(unsafe_code)]
impl Lent<'_> {
    /// All of a variable, if the compute set does not write it.
    pub(crate) fn read_only(&self, variable: usize) -> Option<&[u8]> {
        let (_, len, is_written) = self.variables[&variable];
        // SAFETY: `exclusive` refuses a variable that is not written.
        (!is_written).then(|| unsafe { self.shared(variable, 0..len) })
    }

    /// # Safety
    /// No `exclusive` slice of these bytes may exist while the result does.
    pub(crate) unsafe fn shared(&self, variable: usize, bytes: Range<usize>) -> &[u8] {
        let (start, len, _) = self.variables[&variable];
        assert!(bytes.start <= bytes.end && bytes.end <= len);
        // SAFETY: the range is inside a buffer that the store has lent.
        unsafe { std::slice::from_raw_parts(start.add(bytes.start), bytes.len()) }
    }

    /// # Safety
    /// No other slice of these bytes may exist while the result does.
    #[allow(clippy::mut_from_ref)]
    pub(crate) unsafe fn exclusive(&self, variable: usize, bytes: Range<usize>) -> &mut [u8] {
        let (start, len, is_written) = self.variables[&variable];
        assert!(is_written && bytes.start <= bytes.end && bytes.end <= len);
        // SAFETY: the range is inside a buffer that the store owns and has lent.
        unsafe { std::slice::from_raw_parts_mut(start.add(bytes.start), bytes.len()) }
    }
}
