//! How long a compute set takes: its vertices, lined up on each tile with their launches.

use crate::{InstructionMix, SlowestTile, Target, VertexUse};

/// How many workers a vertex runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Workers {
    /// One. Such vertices queue for a tile's workers.
    One,
    /// All of the tile's. Such vertices run one after another.
    All,
}

/// What one run of a vertex took.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timing {
    pub(crate) cycles: u64,
    pub(crate) mix: InstructionMix,
    pub(crate) branched: bool,
    /// False for a vertex that only the supervisor ran.
    pub(crate) started_workers: bool,
}

/// One run of a compute set.
#[derive(Clone, Default)]
pub(crate) struct SetTiming {
    pub(crate) tile_cycles: Vec<(usize, u64)>,
    pub(crate) launch_cycles: u64,
    pub(crate) branched: bool,
    pub(crate) vertices: Vec<VertexUse>,
    /// If listings are wanted: the slowest tile, and the vertices that its last worker ran or waited for.
    pub(crate) slowest: Option<SlowestTile>,
    pub(crate) chain: Vec<Link>,
}

/// A vertex, and the one on its tile that it had to wait for.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    /// How many of the tile's vertices come before it.
    pub(crate) place: usize,
    pub(crate) class: usize,
    pub(crate) cycles: u64,
    after: Option<usize>,
}

/// When a worker is free, how much of that went on launches, and its last link.
type Free = (u64, u64, Option<usize>);

/// Lines up each tile's vertices. Single-worker ones go to whichever worker is free first.
pub(crate) struct Queue<'q> {
    target: &'q Target,
    /// The name of each class of vertices, and the workers that it takes.
    classes: Vec<(&'static str, Workers)>,
    whole: SetTiming,
    /// Where each class that has been met is counted in `whole`.
    entries: Vec<Option<usize>>,
    slowest: u64,
    tile: Option<usize>,
    /// When that tile's last vertex of all the workers ended, and when each that has had one of its own since is free.
    together: Free,
    workers: Vec<Free>,
    /// That tile's vertices, if listings are wanted.
    links: Option<Vec<Link>>,
    has_started_workers: bool,
}

impl<'q> Queue<'q> {
    pub(crate) fn new(target: &'q Target, classes: Vec<(&'static str, Workers)>, lists: bool) -> Self {
        let (entries, workers) = (vec![None; classes.len()], Vec::new());
        let whole = SetTiming::default();
        Self {
            target,
            classes,
            whole,
            entries,
            slowest: 0,
            tile: None,
            together: Free::default(),
            workers,
            links: lists.then(Vec::new),
            has_started_workers: false,
        }
    }

    /// Adds the next vertex, in tile order.
    #[inline]
    pub(crate) fn add(&mut self, tile: usize, class: usize, timing: &Timing) {
        if self.tile != Some(tile) {
            self.end_tile();
            self.tile = Some(tile);
        }
        let (vertices, (name, workers)) = (&mut self.whole.vertices, self.classes[class]);
        let entry = *self.entries[class].get_or_insert_with(|| {
            vertices.iter().position(|known| known.name == name).unwrap_or_else(|| {
                vertices.push(VertexUse { name: name.to_owned(), ..VertexUse::default() });
                vertices.len() - 1
            })
        });
        let uses = &mut vertices[entry];
        (uses.count, uses.cycles) = (uses.count + 1, uses.cycles + timing.cycles);
        uses.worker_cycles +=
            timing.cycles * if workers == Workers::All { self.target.workers as u64 } else { 1 };
        uses.mix += timing.mix;
        self.whole.branched |= timing.branched;
        let mut link = self.links.as_mut().map(|links| {
            let place = links.len();
            links.push_mut(Link { place, class, cycles: timing.cycles, after: None })
        });
        if !timing.started_workers {
            return;
        }
        self.has_started_workers = true;
        let mut after = |(free, launches, last): (u64, u64, _), launch| {
            link.iter_mut().for_each(|link| link.after = last);
            (free + launch + timing.cycles, launches + launch, link.as_ref().map(|link| link.place))
        };
        match workers {
            Workers::All => {
                let last = self.workers.drain(..).fold(self.together, Free::max);
                self.together = after(last, self.target.all_worker_launch_cycles);
            }
            Workers::One if self.workers.len() < self.target.workers => {
                self.workers.push(after(self.together, self.target.one_worker_launch_cycles))
            }
            Workers::One => {
                let first = self.workers.iter_mut().min().expect("a target has workers");
                *first = after(*first, self.target.one_worker_launch_cycles);
            }
        }
    }

    fn end_tile(&mut self) {
        let Some(tile) = self.tile else { return };
        let join =
            if std::mem::take(&mut self.has_started_workers) { self.target.worker_join_cycles } else { 0 };
        let fixed = self.target.compute_set_cycles + join;
        let (busy, launches, last) =
            self.workers.drain(..).fold(std::mem::take(&mut self.together), Free::max);
        self.whole.tile_cycles.push((tile, fixed + busy));
        if fixed + busy > self.slowest {
            (self.slowest, self.whole.launch_cycles) = (fixed + busy, fixed + launches);
            if let Some(links) = &self.links {
                let (cycles, launch_cycles) = (self.slowest, self.whole.launch_cycles);
                self.whole.slowest =
                    Some(SlowestTile { tile, cycles, launch_cycles, ..SlowestTile::default() });
                self.whole.chain =
                    std::iter::successors(last, |&at| links[at].after).map(|at| links[at]).collect();
            }
        }
        self.links.iter_mut().for_each(Vec::clear);
    }

    pub(crate) fn finish(mut self) -> SetTiming {
        self.end_tile();
        self.whole
    }
}
