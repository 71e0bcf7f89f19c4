//! Profiles as people and other tools read them: terminal text, JSON, pages and traces.

mod breakdown;
mod diff;
mod findings;
mod folding;
mod gate;
mod html;
mod overview;
mod steps;
pub mod table;
pub mod terminal;
mod timeline;
mod trace;

pub use diff::Diff;
pub use findings::findings;
pub use html::page;
pub use trace::trace;
