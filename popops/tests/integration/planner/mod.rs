//! The planner's promises, and every plan that it can be given.

mod promises;
mod replay;
mod trial;
mod variants;
