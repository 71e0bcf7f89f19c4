//! A workload's settings and data, in words.

use super::{Input, Source, Workload};

impl Workload {
    /// Each setting that it gives to all its operations, as the flag's name and its value.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let arithmetic = self.arithmetic.map(|mode| mode.to_string());
        let settings = [("plan", self.plan.clone()), ("arithmetic", arithmetic)];
        settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

impl Input {
    /// Where its data comes from, such as `model.safetensors (tensor wte.weight)`, unless it is open.
    pub fn origin(&self) -> Option<String> {
        let (source, details) = match &self.source {
            _ if self.values.is_some() => return Some("values in the workload".into()),
            None => return None,
            Some(Source::File(path)) => (
                path.display().to_string(),
                [self.tensor.as_ref().map(|name| format!("tensor {name}")), None],
            ),
            Some(Source::Random { .. }) => {
                let seed = self.seed.map(|seed| format!("seed {seed}"));
                ("random data".into(), [self.distribution.map(|drawn| drawn.to_string()), seed])
            }
        };
        let details = Vec::from_iter(details.into_iter().flatten()).join(", ");
        Some(if details.is_empty() { source } else { format!("{source} ({details})") })
    }
}
