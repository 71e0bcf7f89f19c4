//! The state of running vertices, and the bookkeeping that every instruction shares.

use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};

use super::code_size::CodeTally;
use super::launch::Launch;
use super::lister::{Lister, Part};
use super::recording::Recording;
use super::register::{Raw, SCOPE_BITS, Scope};
use super::span::RawSpan;
use crate::fault::{Fault, Site, raise};
use crate::host::body::Kind;
use crate::host::{Batch, Held};
use crate::timing::Charge;
use crate::timing::ledger::Ledger;
use crate::timing::spills::{Allocator, Found};

/// Towards the limit on instructions, starting a worker or a repeat counts as this many.
pub(super) const WORK_TO_START: u64 = 32;

/// What one worker has set up. It lasts from one closure to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Prepared {
    pub(super) knows_id: bool,
    pub(super) has_benign_flags: bool,
    pub(super) has_zeroed_sums: bool,
    /// How many accumulators hold sums.
    pub(super) sums: usize,
    /// Whether any loop has added to them for a sum, and whether any has only to watch.
    pub(super) purposes: [bool; 2],
}

impl Prepared {
    /// What holds where this path and another meet.
    pub(super) fn meet(&mut self, other: Self) {
        self.has_benign_flags &= other.has_benign_flags;
        self.has_zeroed_sums &= other.has_zeroed_sums;
        self.sums = self.sums.max(other.sums);
        self.purposes = [0, 1].map(|purpose| self.purposes[purpose] | other.purposes[purpose]);
    }
}

/// Numbers closures so that no two have the same, on any thread.
#[derive(Default)]
pub(crate) struct Scopes(Scope);

impl Scopes {
    #[inline]
    pub(super) fn next(&mut self) -> Scope {
        const BLOCK: u64 = 1 << 16;
        static TAKEN: AtomicU64 = AtomicU64::new(0);
        if self.0.is_multiple_of(BLOCK) {
            self.0 = TAKEN.fetch_add(BLOCK, Ordering::Relaxed) % (1 << SCOPE_BITS) + 1;
        }
        self.0 += 1;
        self.0 - 1
    }
}

/// Like vertices, running in step.
pub(crate) struct Machine<'a> {
    pub(super) launch: Launch<'a>,
    /// For each member, a word for each field.
    pub(super) parameters: &'a [u32],
    pub(super) batch: Batch<'a>,
    pub(super) recording: &'a mut Recording,
    pub(super) numbers: &'a mut Scopes,
    /// The closures that are running, outermost first.
    pub(super) scopes: Vec<Scope>,
    pub(super) ledger: Ledger,
    pub(super) allocator: Allocator,
    /// Counts instructions, and names their results.
    pub(super) now: u32,
    pub(super) prepared: Vec<Prepared>,
    pub(super) site: Site,
    /// Whether the host is running the recorded loop, whose node in hand then says where a fault is.
    pub(super) is_in_repeat: bool,
    /// The instructions that the code has issued on the main pipe, and on the aux pipe.
    pub(super) issued: [u64; 2],
    /// Whether the next aux instruction shares a slot with the one before.
    pub(super) is_bundling: bool,
    pub(super) work_left: u64,
    pub(super) depends_on_data: bool,
    pub(super) lister: Option<Lister>,
    /// Only when the code is being measured, with no data.
    pub(super) code: Option<CodeTally>,
}

pub(super) fn file_of(kind: Kind) -> usize {
    usize::from(kind != Kind::Word)
}

impl Machine<'_> {
    /// Starts an instruction on the line of vertex code that called.
    #[track_caller]
    #[inline]
    pub(super) fn begin(&mut self) {
        (self.site.line, self.now) = (Some(Location::caller()), self.now.wrapping_add(1).max(1));
        self.spend(1);
    }

    #[inline]
    pub(super) fn spend(&mut self, work: u64) {
        match self.work_left.checked_sub(work) {
            Some(left) => self.work_left = left,
            None => raise(None, Fault::Endless { limit: self.launch.most_instructions }),
        }
    }

    /// Charges instructions that the code issues.
    #[inline(always)]
    pub(super) fn issue(&mut self, mut charge: Charge) {
        let aux = charge.mix.float;
        self.issued = [self.issued[0] + charge.mix.total() - aux, self.issued[1] + aux];
        charge.slots -= u64::from(aux > 0 && std::mem::take(&mut self.is_bundling));
        self.charge(Part::Instructions, charge);
    }

    /// Charges every running vertex for code outside repeats.
    #[inline(always)]
    pub(super) fn charge(&mut self, part: Part, charge: Charge) {
        self.ledger.owed.add(charge, 1);
        if self.lister.is_some() || self.code.is_some() {
            self.observe(part, charge);
        }
    }

    #[cold]
    fn observe(&mut self, part: Part, charge: Charge) {
        if let (Some(lister), false) = (&mut self.lister, self.batch.members.active.is_empty()) {
            lister.note(part, charge.slots);
        }
        if let (Some(code), Some(line)) = (&mut self.code, self.site.line) {
            code.add_instructions(line, charge.mix);
        }
    }

    #[inline]
    pub(super) fn check_scope(&self, scope: Scope) {
        if scope != 0 && self.scopes.iter().all(|&running| running != scope) {
            raise(None, Fault::Escaped);
        }
    }

    #[inline]
    pub(super) fn check_span(&self, span: &RawSpan) {
        self.check_scope(span.scope);
    }

    /// An operand of the instruction in hand. One that cannot have stayed in a register is brought back.
    #[inline(always)]
    pub(super) fn read(&mut self, register: Raw) -> Held {
        if register.scope() != 0 {
            self.fetch(register);
        }
        register.held()
    }

    fn fetch(&mut self, register: Raw) {
        self.check_scope(register.scope());
        if register.name() != 0 {
            let counts = match self.allocator.read(file_of(register.kind()), register.name(), self.now) {
                Found::InRegister => return,
                Found::Copied => [0, 1, 0, 0],
                Found::OnStack => [1, 0, 0, 0],
                Found::Displaced => [2, 0, 0, 0],
            };
            self.charge(Part::Spills, Charge::plain(counts));
        }
    }

    #[inline]
    pub(super) fn scope(&self) -> Scope {
        *self.scopes.last().expect("a worker is running")
    }

    /// The result of the instruction in hand.
    #[inline]
    pub(super) fn result(&mut self, kind: Kind, held: Held) -> Raw {
        Raw::new(held, kind, self.scope(), self.now)
    }

    /// One of several results, each of which needs a name of its own.
    pub(super) fn further_result(&mut self, kind: Kind, held: Held) -> Raw {
        self.now = self.now.wrapping_add(1).max(1);
        self.result(kind, held)
    }

    /// What the worker in hand has set up.
    pub(super) fn prepared(&mut self) -> &mut Prepared {
        &mut self.prepared[self.batch.worker]
    }

    /// Charges the worker in hand for something that it sets up only once.
    pub(super) fn prepare(&mut self, is_done: fn(&mut Prepared) -> &mut bool, charge: Charge) {
        if !std::mem::replace(is_done(self.prepared()), true) {
            self.charge(Part::Instructions, charge);
        }
    }

    /// Charges what is owed, before other members become the active ones.
    pub(super) fn settle(&mut self) {
        self.ledger.settle(&self.batch.members.active);
    }
}
