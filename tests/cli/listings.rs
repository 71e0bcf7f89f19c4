//! The listings that a profile keeps account for its steps' cycles.

use popops::profile::Profile;
use sim::{Step, StepKind};

use crate::folder::Folder;
use crate::reference;
use crate::reports::assert_has;

/// Runs `command`, and checks the slots of each step's listings against the clock of its slowest tile.
#[track_caller]
fn checked(folder: &Folder, command: &str) -> Vec<Step> {
    folder.run(&format!("{command} --profile p.ron"));
    let Profile { target, execution, .. } = Profile::read(folder.path("p.ron")).unwrap();
    let steps = Vec::from_iter(execution.steps.into_iter().filter(|step| step.kind == StepKind::Compute));
    assert!(!steps.is_empty());
    for step in &steps {
        let slowest = step.slowest.as_ref().unwrap();
        let slots: u64 =
            slowest.vertices.iter().map(|vertex| vertex.count * vertex.listing.slots().critical).sum();
        let cycles = slots * target.slot_cycles() + slowest.unlisted_cycles + slowest.launch_cycles;
        let most = step.tile_cycles.max();
        let adds_up =
            if step.runs == 1 { cycles == most } else { cycles < most && most <= cycles * step.runs };
        assert!(adds_up && step.cycles <= most, "{command}: {} lists {cycles} of {most}", step.name);
    }
    steps
}

#[test]
fn listings_add_up_in_runs_and_estimates() {
    let folder = Folder::new();
    for command in [
        "histogram random:f16:9000 --levels pow2:-4:4 --tiles 5",
        "argmax random:f32:50x300 --axis 1 --tiles 2 --set workers=8",
        "median random:f32:3x100 --axes 1 --tiles 4",
    ] {
        for flags in ["", "--estimate", "--plan poplibs", "--plan poplibs --estimate"] {
            checked(&folder, &format!("{command} {flags}"));
        }
    }
}

#[test]
#[ignore = "needs the reference data"]
fn listings_add_up_for_the_reference_workloads() {
    let workloads = reference::table("../workloads.csv");
    assert!(!workloads.is_empty());
    for workload in workloads {
        let steps = checked(&Folder::new(), &workload["arguments"]);
        assert!(steps.iter().flat_map(|step| &step.slowest).all(|slowest| slowest.unlisted_cycles == 0));
    }
}

#[test]
fn an_assembly_step_opens_to_its_lines() {
    let folder = Folder::new();
    folder.write("chip.ron", include_str!("../../examples/scale/chip.ron"));
    folder.write("scale.ron", include_str!("../../examples/scale/scale.ron"));
    folder.write("scale.s", include_str!("../../examples/scale/scale.s"));
    checked(&folder, "run chip.ron --estimate");
    assert_has(&folder.run("report p.ron --step scale"), &["scale.s:10: f32mul $a0, $a0, $a1"]);
}

#[test]
fn keeping_listings_changes_nothing_else() {
    let (folder, command) = (Folder::new(), "median random:f32:3x100 --axes 1 --tiles 4 --plan poplibs");
    assert_eq!(folder.json(command), folder.json(&format!("{command} --profile p.ron")));
}

#[test]
fn a_step_in_a_loop_opens_to_its_slowest_run() {
    let folder = Folder::new();
    let inputs = r#"inputs: [(name: "x", source: "random:f32:400")]"#;
    let steps = r#"steps: [Repeat(times: 3, steps: [ArgMax(input: "x", output: "y")])]"#;
    folder.write("w.ron", format!(r#"(tiles: 1, {inputs}, {steps}, outputs: ["y"])"#));
    let step = checked(&folder, "run w.ron").remove(0);
    let (slowest, grouped) = (step.slowest.unwrap(), report::table::grouped);
    let others = format!("its other runs, less any head start {}", grouped(2 * slowest.cycles));
    let (own, name) = (format!("the step {}", grouped(step.cycles)), &slowest.vertices[0].listing.vertex);
    let text = folder.run(&format!("report p.ron --step *{}", step.name));
    assert_has(&text, &["in its slowest run", &others, &own, &format!("Listing 1: {name}"), "slots a trip"]);
}
