//! A DeBERTa-v3 classifier (He et al., 2021) as an ONNX graph.
//!
//! The graph is leaner than an export. Several pairs are packed into one sequence with no padding,
//! the position projections are constants of which only the needed window is used, and the last
//! layer is computed for each pair's first token alone. `packed.rs` builds the inputs.

use std::path::Path;

use anyhow::{Result, ensure};
use cleanse_base::text_file::read_json;
use ndarray::{Array1, Array2, Axis};

use super::layers::Layers;
use crate::graph::Attribute::Int;
use crate::graph::{Element, Name};
use crate::packed::input;

pub const MODEL_TYPE: &str = "deberta-v2";

/// Writes `model.onnx` and its weights into `target`.
pub fn to_onnx(folder: &Path, target: &Path) -> Result<()> {
    check_is_v3(&read_json(&folder.join("config.json"))?)?;
    build(Layers::open(folder, target)?)
}

fn check_is_v3(config: &serde_json::Value) -> Result<()> {
    let attention = config["pos_att_type"].to_string();
    let is_v3 = config["share_att_key"] == true
        && config["position_biased_input"] == false
        && config["norm_rel_ebd"] == "layer_norm"
        && config["hidden_act"] == "gelu"
        && config["pooler_hidden_act"] == "gelu"
        && config["position_buckets"].as_u64() > Some(0)
        && ["type_vocab_size", "conv_kernel_size"].iter().all(|key| config[key].as_u64() < Some(1))
        && attention.contains("c2p")
        && attention.contains("p2c");
    ensure!(is_v3, "this DeBERTa is not laid out like v3\n  export it with scripts/export-nli");
    Ok(())
}

/// The tokens that a layer computes, and how each relates to every key.
struct Queries {
    states: Name,
    mask: Name,
    /// The shape is `[heads, queries, keys]`, and its transpose comes with it.
    buckets: Name,
    buckets_by_key: Name,
}

fn build(mut net: Layers) -> Result<()> {
    let tokens = net.graph.input(input::TOKENS, Element::Int64, 1);
    let firsts = net.graph.input(input::FIRSTS, Element::Int64, 1);
    let mask = net.graph.input(input::MASK, Element::Float, 2);
    let window = net.graph.input(input::WINDOW, Element::Int64, 1);
    let buckets = net.graph.input(input::BUCKETS, Element::Int64, 2);

    let table = net.tensor("deberta.embeddings.word_embeddings.weight")?;
    let embedded = net.graph.op("Gather", &[&table, &tokens], &[]);
    let states = net.normalize(&embedded, "deberta.embeddings.LayerNorm")?;
    let positions = relative_embeddings(&net)?;

    let mut queries = queries_of(&mut net, states, mask.clone(), &buckets);
    for layer in 0..net.sizes.num_hidden_layers {
        let keys = queries.states.clone();
        if layer + 1 == net.sizes.num_hidden_layers {
            let [states, mask, buckets] =
                [&keys, &mask, &buckets].map(|all| net.graph.op("Gather", &[all, &firsts], &[]));
            queries = queries_of(&mut net, states, mask, &buckets);
        }
        let name = format!("deberta.encoder.layer.{layer}");
        let attended = attend(&mut net, &name, &queries, &keys, &positions, &window)?;
        queries.states = net.after_attention(&attended, &queries.states, &name)?;
    }
    let pooled = net.activated(&queries.states, "pooler.dense")?;
    let logits = net.linear(&pooled, "classifier", 1.0)?;
    net.graph.finish(&logits)
}

fn queries_of(net: &mut Layers, states: Name, mask: Name, buckets: &Name) -> Queries {
    let for_each_head = net.graph.ints(&[net.sizes.num_attention_heads as i64, 1, 1]);
    let buckets = net.graph.op("Expand", &[buckets, &for_each_head], &[]);
    let buckets_by_key = net.transpose(&buckets, &[0, 2, 1]);
    Queries { states, mask, buckets, buckets_by_key }
}

/// Disentangled attention: content to content, content to position, and position to content.
fn attend(
    net: &mut Layers,
    layer: &str,
    queries: &Queries,
    keys: &Name,
    positions: &Array2<f32>,
    window: &Name,
) -> Result<Name> {
    let [query, key, value] =
        ["query", "key", "value"].map(|part| format!("{layer}.attention.self.{part}_proj"));
    // Each of the three terms has one query in it, so scaling the queries scales their sum.
    let scale = (3.0 * net.head_width() as f32).sqrt().recip();
    let q = net.by_head(&queries.states, &query, scale)?;
    let k = net.by_head(keys, &key, 1.0)?;
    let v = net.by_head(keys, &value, 1.0)?;
    let position_q = projected_positions(net, positions, &query, scale, window)?;
    let position_k = projected_positions(net, positions, &key, 1.0, window)?;

    let mut scores = net.times_transposed(&q, &k);
    let to_position = net.times_transposed(&q, &position_k);
    let from_position = net.times_transposed(&k, &position_q);
    let last_axis = [("axis", Int(2))];
    let to_position = net.graph.op("GatherElements", &[&to_position, &queries.buckets], &last_axis);
    let from_position =
        net.graph.op("GatherElements", &[&from_position, &queries.buckets_by_key], &last_axis);
    let from_position = net.transpose(&from_position, &[0, 2, 1]);
    for term in [&to_position, &from_position, &queries.mask] {
        scores = net.graph.op("Add", &[&scores, term], &[]);
    }
    Ok(net.mix(&scores, &v))
}

/// The result is `[heads, window, head width]`.
fn projected_positions(
    net: &mut Layers,
    positions: &Array2<f32>,
    module: &str,
    scale: f32,
    window: &Name,
) -> Result<Name> {
    let (weight, bias) = net.parameters(module)?;
    let projected = (positions.dot(&weight.t()) + bias) * scale;
    let shape = (positions.nrows(), net.sizes.num_attention_heads, net.head_width());
    let by_head = projected.to_shape(shape)?.permuted_axes([1, 0, 2]);
    let table = net.graph.weight(by_head.shape(), by_head.iter().copied())?;
    Ok(net.graph.op("Gather", &[&table, window], &[("axis", Int(1))]))
}

fn relative_embeddings(net: &Layers) -> Result<Array2<f32>> {
    let mut table = net.matrix("deberta.encoder.rel_embeddings.weight")?;
    for mut row in table.axis_iter_mut(Axis(0)) {
        let (mean, variance) = (row.mean().unwrap_or_default(), row.var(0.0));
        row.mapv_inplace(|x| (x - mean) / (variance + net.sizes.layer_norm_eps).sqrt());
    }
    let part = |name: &str| net.checkpoint.values(&format!("deberta.encoder.LayerNorm.{name}"));
    Ok(table * Array1::from(part("weight")?) + Array1::from(part("bias")?))
}
