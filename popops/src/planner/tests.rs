//! Only a refusal drops a candidate.

use sim::Target;
use sim::prelude::*;

use super::*;
use crate::Select;

/// Reads past the end of its field.
#[derive(Hash)]
struct Overrun;

impl Vertex for Overrun {
    fn name(&self) -> &'static str {
        "overrun"
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("data", DType::F32)]
    }

    fn run(&self, tile: &mut Tile) {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| _ = w.load(data, data.len()));
    }
}

/// A job whose baseline works, and whose own plan is either unsuitable or faulty.
struct Job {
    input: Tensor,
    is_faulty: bool,
    /// Whether that plan is met only when the choice is explained.
    is_rival: bool,
}

const OWN: Plan = Plan::Median { tiles: 1, select: Select::Ranks };

impl Baseline for Job {
    type Output = Tensor;

    fn input(&self) -> &Tensor {
        &self.input
    }

    fn poplibs(&self, _: &mut Graph, _: &mut Vec<Program>) -> Result<Tensor> {
        Ok(self.input.clone())
    }
}

impl Buildable for Job {
    type Placement = ();

    fn placement(&self, _: &Graph) -> Result<()> {
        Ok(())
    }

    fn settings(&self) -> String {
        String::new()
    }

    fn row_len(&self) -> usize {
        self.input.len()
    }

    fn build(&self, (): &(), _: &Plan, sketch: &mut Sketch) -> Result<Tensor> {
        if !self.is_faulty {
            return unsuitable("it never suits");
        }
        let set = sketch.graph.add_compute_set("faulty");
        sketch.graph.add_vertex(set, 0, Overrun).connect("data", &self.input);
        sketch.program.push(Program::Execute(set));
        Ok(self.input.clone())
    }
}

impl Plannable for Job {
    fn search(&self, pricer: &mut Pricer<Self>) {
        pricer.offer_all((!self.is_rival).then_some(OWN).into_iter().chain([Plan::Poplibs]));
    }

    fn rivals(&self, _: &Pricer<Self>) -> Vec<Plan> {
        vec![OWN]
    }
}

#[test]
fn a_faulty_vertex_is_an_error_and_an_unsuitable_plan_is_dropped() {
    for (is_rival, is_unplaced) in [(false, false), (true, false), (false, true)] {
        let chosen = |is_faulty| {
            let mut graph = Graph::new(&Target::mk2().with_tiles(2)).unwrap();
            let input = graph.add_variable("x", DType::F32, &[8]).unwrap();
            graph.set_tile_mapping(&input, 0).unwrap();
            let job = Job { input: input.clone(), is_faulty, is_rival };
            let mut planner = Planner { explain: is_rival, ..Planner::default() };
            planner.plan(&mut graph, &job, &Plan::Auto, is_unplaced.then_some(&input)).map(|done| done.plan)
        };
        assert_eq!(chosen(false).unwrap(), Plan::Poplibs);
        let error = chosen(true).unwrap_err().to_string();
        assert!(error.contains("overrun"), "{error}");
    }
}
