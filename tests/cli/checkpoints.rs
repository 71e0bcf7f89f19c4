//! One operation on many tensors of a file.

use safetensors::tensor::{Dtype, TensorView};
use serde_json::json;

use crate::folder::{Folder, values};

fn checkpoint(tensors: &[(String, Vec<f32>)]) -> Vec<u8> {
    let view = |values| {
        TensorView::new(Dtype::F32, vec![<[f32]>::len(values)], bytemuck::cast_slice(values)).unwrap()
    };
    safetensors::serialize(tensors.iter().map(|(name, values)| (name, view(values))), None).unwrap()
}

fn with_shards() -> Folder {
    let (folder, tensor) = (Folder::new(), |name: &str, values: &[f32]| (name.to_owned(), values.to_vec()));
    folder
        .write("m/1.safetensors", checkpoint(&[tensor("h.1.w", &[3.0, -1.0, 5.0]), tensor("bias", &[0.0])]));
    folder.write("m/2.safetensors", checkpoint(&[tensor("h.0.w", &[-2.0, 0.5])]));
    let shards =
        json!({"weight_map": {"h.1.w": "1.safetensors", "bias": "1.safetensors", "h.0.w": "2.safetensors"}});
    folder.write("m/model.safetensors.index.json", shards.to_string());
    folder
}

#[test]
fn counts_are_given_by_tensor_and_in_all() {
    let (folder, command) = (with_shards(), "histogram m --tensor h.*.w --levels 0,1 --tiles 4");
    let run = folder.json(&format!("{command} --profile run.ron --out out"));
    assert_eq!(
        (values(&run, "counts"), values(&run, "counts_by_tensor")),
        (&json!([2, 1, 2]), &json!([1, 1, 0, 1, 0, 2]))
    );
    assert!(folder.path("out/counts_by_tensor.npy").exists());
    assert_eq!(folder.json("run run.ron")["results"], run["results"]);
    folder.gives(command, 0, &["h.0.w", "h.1.w", "Sum"]);
    assert_eq!(folder.json(&format!("{command} --estimate"))["cycles"], run["cycles"]);

    assert_eq!(
        values(&folder.json(&format!("{command} --update out/counts.npy")), "counts"),
        &json!([4, 2, 4])
    );
    folder.vector("short.npy", &[1u32, 2]).refuses(&format!("{command} --update short.npy"), "[3]");
}

#[test]
fn other_operations_name_their_results_after_each_tensor() {
    let folder = with_shards();
    let run = folder.json("topk m --tensor h.?.w --k 2 --plan poplibs --tiles 4");
    assert_eq!(
        (values(&run, "h.0.w/indices"), values(&run, "h.1.w/values")),
        (&json!([1, 0]), &json!([5.0, 3.0]))
    );
    assert_eq!(run["operations"][1]["plan"], "Poplibs");
    folder.refuses("argmax m --tensor g.*", "h.0.w");
    folder.refuses("topk m --tensor * --k 2", "bias");
    folder.vector("up.npy", &[1f32]).refuses("median m --tensor * --grad up.npy", "pattern");
}

#[test]
fn a_checkpoint_may_be_larger_than_the_chip() {
    let folder = Folder::new();
    let tensors =
        Vec::from_iter((0..100).map(|layer| (format!("layer.{layer:02}"), vec![layer as f32; 3000])));
    folder.write("big.safetensors", checkpoint(&tensors));
    // Neither the tensors nor their counts, nor levels for each, would fit together.
    let run = folder.json("histogram big.safetensors --tensor * --levels even:0:1999:2000 --tiles 1");
    assert_eq!(run["results"]["counts_by_tensor"]["shape"], json!([100, 2001]));
    assert_eq!([0, 1, 100, 101].map(|bin| &values(&run, "counts")[bin]), [0, 3000, 3000, 0]);
}
