//! The checks on a workload that need no data.

use std::collections::HashSet;

use sim::limits;

use super::error::{LOOP_DEPTH, PLANNED_OPERATIONS};
use super::steps::Action;
use super::{Input, Place, Problem, Source, Step, VERSION, Workload, WorkloadError};

impl Workload {
    /// Checks the version, the names and the limits.
    pub fn validate(&self) -> Result<(), WorkloadError> {
        if let Some(version) = self.version.filter(|&version| version != VERSION) {
            return Err(WorkloadError::Version(version));
        }
        // Each input is a step from the host.
        require(self.inputs.len() <= limits::STEPS, Problem::Inputs).map_err(at(Place::field("inputs")))?;
        let mut scope = Scope::default();
        for (index, input) in self.inputs.iter().enumerate() {
            let checked = scope.define(&input.name).and_then(|()| check_input(input));
            checked.map_err(at(Place::default().item("inputs", index)))?;
        }
        scope.check_steps(&self.steps, &Place::default(), 0, 1)?;
        let mut returned = Scope::default();
        for (index, output) in self.outputs.iter().enumerate() {
            let place = Place::default().item("outputs", index);
            scope.find(output).and_then(|()| returned.define(output)).map_err(at(place))?;
        }
        require(!self.outputs.is_empty(), Problem::Fields("name at least one tensor"))
            .map_err(at(Place::field("outputs")))
    }
}

fn at(place: Place) -> impl FnOnce(Problem) -> WorkloadError {
    |problem| WorkloadError::Invalid { place, problem }
}

fn require(holds: bool, problem: Problem) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(problem) }
}

fn check_input(input: &Input) -> Result<(), Problem> {
    let rule = |holds, text| require(holds, Problem::Fields(text));
    let from_file = matches!(input.source, Some(Source::File(_)));
    let random = matches!(input.source, Some(Source::Random { .. }));
    let inline = input.values.is_some();
    rule(!(inline && input.source.is_some()), "give `source` or `values`, not both")?;
    rule(input.tensor.is_none() || !(inline || random), "`tensor` needs a file as the source")?;
    let drawn = input.seed.is_some() || input.distribution.is_some();
    rule(!(drawn && (inline || from_file)), "`seed` and `distribution` need a random source")?;
    let Some(shape) = &input.shape else { return Ok(()) };
    let count = sim::element_count(shape)?;
    let found = input.values.as_ref().map_or(count, Vec::len);
    require(found == count, Problem::ValueCount { found, shape: shape.clone() })
}

#[derive(Default)]
struct Scope<'a> {
    names: HashSet<&'a str>,
    steps: usize,
    planned: usize,
}

impl<'a> Scope<'a> {
    fn define(&mut self, name: &'a str) -> Result<(), Problem> {
        require(!name.is_empty(), Problem::Fields("a tensor needs a name"))?;
        require(self.names.insert(name), Problem::Repeated(name.to_owned()))
    }

    fn find(&self, name: &str) -> Result<(), Problem> {
        require(self.names.contains(name), Problem::Unknown(name.to_owned()))
    }

    fn check_steps(
        &mut self,
        steps: &'a [Step],
        within: &Place,
        depth: usize,
        trips: u64,
    ) -> Result<(), WorkloadError> {
        for (index, step) in steps.iter().enumerate() {
            let place = within.item("steps", index);
            self.check_step(step).map_err(at(place.clone()))?;
            if let Step::Repeat { times, steps, .. } = step {
                let trips = trips.saturating_mul(*times);
                require(depth < LOOP_DEPTH, Problem::Nesting)
                    .and(require((1..=limits::TRIPS).contains(&trips), Problem::Trips))
                    .map_err(at(place.clone()))?;
                self.check_steps(steps, &place, depth + 1, trips)?;
            }
        }
        Ok(())
    }

    fn check_step(&mut self, step: &'a Step) -> Result<(), Problem> {
        self.steps += 1;
        require(self.steps <= limits::STEPS, Problem::Steps)?;
        self.planned += usize::from(step.plan().is_some());
        require(self.planned <= PLANNED_OPERATIONS, Problem::Operations)?;
        let misuse = match step.action() {
            Action::Run(operation) => operation.misuse(),
            Action::View { inputs, .. } => {
                inputs.is_empty().then_some("give at least one tensor in `inputs`")
            }
            Action::Repeat { .. } => None,
        };
        misuse.map_or(Ok(()), |advice| Err(Problem::Fields(advice)))?;
        step.reads().into_iter().try_for_each(|name| self.find(name))?;
        step.writes().into_iter().try_for_each(|name| self.define(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_steps(steps: &str) -> Result<Workload, WorkloadError> {
        Workload::parse(
            &format!(r#"(inputs: [(name: "x", values: [1, 2.5])], steps: [{steps}], outputs: ["y"])"#),
            "w",
        )
    }

    #[test]
    fn a_workload_reads_back_equal() {
        let workload = with_steps(
            r#"ArgMax(input: "x", output: "i", axis: "all"), ArgMin(input: "x", output: "j", axis: -1),
            Histogram(input: "x", output: "y", levels: [-1, 0.1], bins: closed, counts: f32, arithmetic: uint)"#,
        );
        let workload = workload.unwrap();
        assert_eq!(Workload::parse(&crate::ron_text::to_text(&workload).unwrap(), "w").unwrap(), workload);
    }

    #[test]
    fn a_wrong_name_is_underlined() {
        let steps = "Abs(input: \"x\", output: \"y\"), Repeat(times: 2, steps: [\nCast(to: f16,\ninput: \"zz\", output: \"w\")])";
        let error = with_steps(steps).unwrap_err().to_string();
        assert!(error.contains("step 2.1: no input") && error.contains("w:3:"), "{error}");
    }

    #[test]
    fn mistakes_say_where_they_are() {
        for (steps, message) in [
            ("", "output 1: no input or earlier step is named `y`"),
            (r#"Abs(input: "x", output: "x")"#, "step 1: the name `x` is used twice"),
            (r#"Histogram(input: "x", levels: [1])"#, "step 1: give either"),
            (r#"ArgMax(input: "x", output: "y", axes: 1)"#, "`axes`"),
            ("Repeat(times: 2000, steps: [Repeat(times: 2000, steps: [])])", "step 1.1: a repeat runs"),
            (&("Repeat(times: 1, steps: [".repeat(17) + &"])".repeat(17)), "nest past"),
        ] {
            let error = with_steps(steps).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
        let newer = Workload::parse("(novel: 1, version: 2)", "w").unwrap_err().to_string();
        assert!(newer.contains("workload format version 2"), "{newer}");
    }
}
