//! Where the compiler and the engine keep what they have worked out about a graph, which knows nothing of them.

use std::any::Any;
use std::sync::{Arc, Mutex};

/// At most one value of each type.
#[derive(Default)]
pub(crate) struct Notes(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Notes {
    /// The value of this type, which starts as its default.
    pub(crate) fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut all = self.0.lock().expect("no panic holds the lock");
        let at = all.iter().position(|note| note.is::<T>()).unwrap_or_else(|| {
            all.push(Arc::new(T::default()));
            all.len() - 1
        });
        Arc::clone(&all[at]).downcast().expect("it has this type")
    }
}

/// A copy is made only to be changed, so it starts with none.
impl Clone for Notes {
    fn clone(&self) -> Self {
        Self::default()
    }
}
