//! A RoBERTa (Liu et al., 2019) that marks answers in a passage, as an ONNX graph. It takes one
//! sequence, and gives each token a logit for an answer's start and one for its end.

use std::path::Path;

use anyhow::{Result, ensure};
use cleanse_base::text_file::read_json;
use ndarray::s;
use serde::Deserialize;

use super::layers::Layers;
use crate::graph::Attribute::Int;
use crate::graph::{Element, Name};
use crate::reader::{POSITIONS, TOKENS};

pub const MODEL_TYPE: &str = "roberta";

#[derive(Deserialize)]
struct Config {
    hidden_act: String,
    pad_token_id: usize,
}

/// Writes `model.onnx` and its weights into `target`.
pub fn to_onnx(folder: &Path, target: &Path) -> Result<()> {
    let config: Config = read_json(&folder.join("config.json"))?;
    ensure!(config.hidden_act == "gelu", "this RoBERTa's activation is not gelu");
    let mut net = Layers::open(folder, target)?;
    let mut states = embed(&mut net, config.pad_token_id)?;
    for layer in 0..net.sizes.num_hidden_layers {
        let name = format!("roberta.encoder.layer.{layer}");
        let part = |part: &str| format!("{name}.attention.self.{part}");
        let scale = (net.head_width() as f32).sqrt().recip();
        let queries = net.by_head(&states, &part("query"), scale)?;
        let keys = net.by_head(&states, &part("key"), 1.0)?;
        let values = net.by_head(&states, &part("value"), 1.0)?;
        let scores = net.times_transposed(&queries, &keys);
        let attended = net.mix(&scores, &values);
        states = net.after_attention(&attended, &states, &name)?;
    }
    let logits = net.linear(&states, "qa_outputs", 1.0)?;
    net.graph.finish(&logits)
}

fn embed(net: &mut Layers, padding: usize) -> Result<Name> {
    let table = |name: &str| format!("roberta.embeddings.{name}_embeddings.weight");
    // Positions are counted from after the padding's id, and every token has the first type.
    let places = net.matrix(&table("position"))?;
    ensure!(padding < places.nrows(), "this RoBERTa has no positions after its padding");
    let places = &places.slice(s![padding + 1.., ..]) + &net.matrix(&table("token_type"))?.row(0);
    let places = net.graph.weight(places.shape(), places.iter().copied())?;
    let words = net.tensor(&table("word"))?;
    let [words, places] = [(words, TOKENS), (places, POSITIONS)].map(|(table, input)| {
        let input = net.graph.input(input, Element::Int64, 1);
        net.graph.op("Gather", &[&table, &input], &[("axis", Int(0))])
    });
    let sum = net.graph.op("Add", &[&words, &places], &[]);
    net.normalize(&sum, "roberta.embeddings.LayerNorm")
}
