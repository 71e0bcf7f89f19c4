//! Branches, and loops that are made of them.

use std::panic::{Location, resume_unwind};

use super::machine::Machine;
use super::register::{Carried, Flat, Raw, Reg, flatten, flatten_like, unflatten};
use super::worker::Worker;
use crate::fault::{Fault, raise};
use crate::host::Held;
use crate::host::body::Kind;

/// Measuring code may go on from a loop's second trip to its last, if that is within this many.
const MOST_SKIPPED: usize = 1 << 20;

/// Stops a batch whose members go different ways at a branch. These take it.
pub(super) struct Diverged(pub(super) Vec<usize>);

impl Machine<'_> {
    /// Issues a branch, and gives the members for which `condition` is not zero.
    #[track_caller]
    fn test(&mut self, condition: Raw) -> Vec<usize> {
        self.begin_plain([0, 0, 1, 0]);
        let condition = self.read(condition);
        self.batch.members.where_set(self.batch.get(condition))
    }

    #[track_caller]
    fn note_branch(&mut self) {
        let line = Location::caller();
        self.code.iter_mut().for_each(|code| code.note_branch(line));
    }

    /// Lets only some members run. Gives those that did before.
    fn narrow_to(&mut self, members: Vec<usize>) -> Vec<usize> {
        self.settle();
        self.depends_on_data = true;
        self.scopes.push(self.numbers.next());
        std::mem::replace(&mut self.batch.members.active, members)
    }

    /// Lets `members` run again. The state is `new` for those that have run meanwhile, and `old` for the others.
    fn widen_to(&mut self, members: Vec<usize>, new: &[Raw], old: &[Raw]) -> Flat {
        self.now = self.now.wrapping_add(1).max(1);
        let mut merged = Flat::from_slice(old);
        for (merged, &new) in merged.iter_mut().zip(new) {
            self.check_scope(merged.scope());
            let new = self.read(new);
            *merged = Raw::new(self.batch.merge(new, merged.held()), merged.kind(), 0, 0);
        }
        self.settle();
        self.scopes.pop();
        self.batch.members.active = members;
        merged.iter_mut().for_each(|merged| *merged = self.further_result(merged.kind(), merged.held()));
        merged
    }
}

impl Worker<'_, '_> {
    /// Branches on whether `condition` is not zero. This is the only way for Rust to learn anything from data.
    /// Vertices that go different ways cannot run together on the host, which [`when`](Self::when) allows.
    ///
    /// A repeat body cannot branch:
    /// ```compile_fail,E0599
    /// use sim::prelude::*;
    /// fn cheat(w: &mut Worker, data: Span<u32>) {
    ///     w.repeat(4, |op| { let x = op.load(data); if op.branch(x) {} });
    /// }
    /// ```
    /// ```compile_fail
    /// use sim::prelude::*;
    /// fn cheat(w: &mut Worker, data: Span<u32>) {
    ///     w.repeat(4, |op| { let x = op.load(data); if w.branch(x) {} });
    /// }
    /// ```
    #[track_caller]
    pub fn branch(&mut self, condition: Reg<u32>) -> bool {
        let machine = &mut *self.machine;
        machine.note_branch();
        let taken = machine.test(condition.raw);
        machine.depends_on_data = true;
        if machine.scopes.len() > 1 {
            raise(None, Fault::Unsupported("`branch` cannot be inside `when`; use another `when`"));
        } else if let Some(code) = &mut machine.code {
            return code.next_way(Location::caller());
        } else if !taken.is_empty() && taken.len() < machine.batch.members.len {
            resume_unwind(Box::new(Diverged(taken)));
        }
        !taken.is_empty()
    }

    /// Runs `body` on `state` if `condition` is not zero, and else branches round it. Gives the state after that.
    ///
    /// Rust calls `body` either way, and so learns nothing. Its instructions take effect, and are charged, only if
    /// the condition holds.
    #[track_caller]
    pub fn when<S: Carried>(
        &mut self,
        condition: Reg<u32>,
        state: S,
        body: impl Fn(&mut Self, S) -> S + Sync,
    ) -> S {
        let taken = self.machine.test(condition.raw);
        self.only_in(taken, state, state, body)
    }

    /// [`when`](Self::when), with code for the other case too. The first case pays for a jump over it.
    #[track_caller]
    pub fn either<S: Carried>(
        &mut self,
        condition: Reg<u32>,
        state: S,
        then: impl Fn(&mut Self, S) -> S + Sync,
        otherwise: impl Fn(&mut Self, S) -> S + Sync,
    ) -> S {
        let taken = self.machine.test(condition.raw);
        let (mut others, mut ahead) = (self.machine.batch.members.active.clone(), taken.iter().peekable());
        others.retain(|member| ahead.next_if_eq(&member).is_none());
        let before = *self.machine.prepared();
        let so_far = self.only_in(taken, state, state, |w, state| {
            let state = then(w, state);
            w.machine.begin_plain([0, 0, 1, 0]);
            state
        });
        let after_first = std::mem::replace(self.machine.prepared(), before);
        let last = self.only_in(others, state, so_far, otherwise);
        self.machine.prepared().meet(after_first);
        last
    }

    fn only_in<S: Carried>(
        &mut self,
        members: Vec<usize>,
        state: S,
        elsewhere: S,
        body: impl Fn(&mut Self, S) -> S,
    ) -> S {
        let (prepared, spills) = (*self.machine.prepared(), self.machine.allocator.begin_arm());
        let all = self.machine.narrow_to(members);
        let new = flatten_like(state, body(self, state));
        let merged = self.machine.widen_to(all, &new, &flatten(elsewhere));
        // The code after it cannot count on anything that it may not have done.
        self.machine.prepared().meet(prepared);
        self.machine.allocator.end_arm(spills);
        unflatten(state, &merged)
    }

    /// Branches to a `trap` if `condition` is not zero, which ends the run with `reason` as its error.
    #[track_caller]
    pub fn trap_if(&mut self, condition: Reg<u32>, reason: &'static str) {
        if !self.machine.test(condition.raw).is_empty() {
            raise(None, Fault::Trapped(reason));
        }
    }

    /// A branch that does not depend on data, such as the one that closes a counted loop.
    #[track_caller]
    pub fn jump(&mut self) {
        self.machine.note_branch();
        self.machine.begin_plain([0, 0, 1, 0]);
    }

    /// A loop that may branch inside, and pays one slot a trip for going round.
    #[track_caller]
    pub fn each<I>(&mut self, items: impl IntoIterator<Item = I>, mut body: impl FnMut(&mut Self, I)) {
        let (mut items, machine) = (items.into_iter(), &mut *self.machine);
        machine.begin();
        let counter = machine.result(Kind::Word, Held::same(0));
        let outer = machine.site.in_loop.replace(Location::caller());
        machine.batch.room.registers.depth += 1;
        machine.code.iter_mut().for_each(|code| code.open_loop());
        for trip in 0.. {
            let is_last = trip >= 2
                && self.machine.code.as_ref().is_some_and(|code| code.may_skip_trips(self.machine.now));
            let Some(item) = (if is_last { items.by_ref().take(MOST_SKIPPED).last() } else { items.next() })
            else {
                break;
            };
            body(self, item);
            self.machine.begin_plain([0, 0, 1, 0]);
            self.machine.read(counter);
            self.machine.code.iter_mut().for_each(|code| code.end_trip());
            if is_last {
                break;
            }
        }
        self.machine.code.iter_mut().for_each(|code| code.close_loop());
        self.machine.batch.room.registers.depth -= 1;
        self.machine.site.in_loop = outer;
    }
}
