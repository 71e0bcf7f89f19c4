use popops::workload::{Axis, Step};

use super::proto::{Attribute, Graph, Node, ValueInfo};
use super::*;

fn node(operator: &str, inputs: &[&str], output: &str, attribute: Vec<Attribute>) -> Node {
    let (domain, op_type) = operator.rsplit_once('.').unwrap_or(("", operator));
    let input = inputs.iter().map(|&name| name.into()).collect();
    Node {
        input,
        output: vec![output.into()],
        name: format!("/{op_type}"),
        op_type: op_type.into(),
        attribute,
        domain: domain.into(),
    }
}

fn lower(node: Vec<Node>) -> Result<Model, OnnxError> {
    let dim = vec![proto::Dimension { dim_value: None, dim_param: "n".into() }; 2];
    let tensor_type = Some(proto::TensorType { elem_type: 1, shape: Some(proto::Shape { dim }) });
    let input = vec![ValueInfo { name: "x".into(), kind: Some(proto::Type { tensor_type }) }];
    let output = vec![ValueInfo { name: "y".into(), kind: None }];
    Model::lower(&Graph { node, initializer: vec![], input, output }, &[], Path::new("a.onnx"))
}

#[test]
fn a_constant_shape_folds_and_argmax_takes_onnxs_defaults() {
    let shape = Attribute { name: "value_ints".into(), ints: vec![0, -1], ..Attribute::default() };
    let nodes = vec![
        node("Constant", &[], "s", vec![shape]),
        node("Reshape", &["x", "s"], "r", vec![]),
        node("ArgMax", &["r"], "y", vec![]),
    ];
    let model = lower(nodes).unwrap();
    let [Step::Reshape { shape, copy_zeros: true, .. }, Step::ArgMax(op)] = &model.workload.steps[..] else {
        panic!("{model:?}")
    };
    assert_eq!((&shape[..], op.axis, op.name.as_deref()), (&[0, -1][..], Axis::One(0), Some("/ArgMax")));
    assert!(op.keepdims && op.wide_indices && model.workload.inputs.len() == 1);
    assert!(model.declarations.check_shapes([("x", &[3, 3][..])]).is_ok());
    assert!(
        model.declarations.check_shapes([("x", &[3, 4][..])]).unwrap_err().to_string().contains("[n=3, n=3]")
    );
}

#[test]
fn graphcores_operators_sort_levels_and_tell_absent_axes_from_empty() {
    let step = |operator, attributes| {
        lower(vec![node(operator, &["x"], "y", attributes)]).unwrap().workload.steps.remove(0)
    };
    let levels = Attribute { name: "levels".into(), floats: vec![7.0, 0.5, 7.0], ..Attribute::default() };
    assert!(
        matches!(step("ai.graphcore.Histogram", vec![levels]), Step::Histogram(op) if matches!(&op.levels, popops::workload::LevelSource::Given(levels) if levels.values() == [0.5, 7.0, 7.0]))
    );
    let empty = Attribute { name: "axes".into(), ..Attribute::default() };
    assert!(
        matches!(step("ai.graphcore.ReduceMedian", vec![]), Step::Median(op) if op.axes.is_none() && op.keepdims)
    );
    assert!(
        matches!(step("ai.graphcore.ReduceMedian", vec![empty]), Step::Median(op) if op.axes == Some(vec![]))
    );
}

#[test]
fn every_unsupported_operator_is_listed_once() {
    let nodes =
        ["Relu", "Histogram", "Relu", "other.Abs"].map(|operator| node(operator, &["x"], "y", vec![]));
    assert!(lower(nodes.into()).unwrap_err().to_string().contains(": Histogram, Relu, other.Abs;"));
}

#[test]
fn an_unknown_attribute_is_refused_unless_it_is_a_placement() {
    let with = |name: &str| {
        let attributes = [name, "levels"].map(|name| Attribute {
            name: name.into(),
            floats: vec![1.0],
            ..Attribute::default()
        });
        lower(vec![node("ai.graphcore.Histogram", &["x"], "y", attributes.into())])
    };
    let message = with("absolute").unwrap_err().to_string();
    assert!(message.contains("`absolute`") && message.contains("absoluteOfInput"), "{message}");
    assert!(with("__ipu_number").is_ok());
}
