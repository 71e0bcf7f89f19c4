//! Runs many vertices of one class from a trace of one of them.
//!
//! Vertex code learns about its data only by branching. So two vertices of a class that take the same
//! branches issue the same instructions, pass the same checks and take the same cycles. One runs in the
//! ordinary way while a [`Tracer`] writes its instructions to a [`Tape`]. The tape then runs on a batch of
//! others side by side, with a host SIMD lane for each. A vertex that would branch the other way, raise a
//! flag or fault drops out of the batch, and runs in the ordinary way instead.

mod loops;
mod play;
mod tape;
mod tracer;

pub(crate) use play::{BATCH, Batch, Player};
pub(crate) use tracer::{Tracer, Value};
