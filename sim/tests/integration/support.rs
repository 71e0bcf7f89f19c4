//! A vertex made from a function, and a seeded property-test configuration.

use std::hash::{Hash, Hasher};

use proptest::test_runner::{Config, RngSeed};
use sim::prelude::*;

#[derive(Clone)]
pub struct Kernel {
    pub workers: Workers,
    pub fields: Vec<Field>,
    pub run: fn(&mut Tile),
}

impl Kernel {
    pub fn on_one(fields: &[Field], run: fn(&mut Tile)) -> Self {
        Self { workers: Workers::One, fields: fields.to_vec(), run }
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        (self.workers, &self.fields, self.run as usize) == (other.workers, &other.fields, other.run as usize)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.workers, self.run as usize).hash(state);
    }
}

impl Vertex for Kernel {
    fn name(&self) -> &'static str {
        "kernel"
    }

    fn fields(&self) -> Vec<Field> {
        self.fields.clone()
    }

    fn workers(&self) -> Workers {
        self.workers
    }

    fn run(&self, tile: &mut Tile) {
        (self.run)(tile);
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
