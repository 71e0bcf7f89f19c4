//! The planner's promises, and every plan that it can be given.

mod cliffs;
mod promises;
mod replay;
mod trial;
mod variants;
