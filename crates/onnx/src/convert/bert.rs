//! BERT (Devlin et al., 2019) and RoBERTa (Liu et al., 2019) as ONNX graphs. They differ only in
//! their weights' names, and in where their positions start.

use std::path::Path;

use anyhow::{Result, ensure};
use cleanse_base::text_file::read_json;
use ndarray::s;
use serde::Deserialize;

use super::layers::Layers;
use crate::graph::Attribute::Int;
use crate::graph::{Element, Name};
use crate::packed::input::MASK;
use crate::reader::{POSITIONS, TOKENS};

pub const READER_TYPE: &str = "roberta";
pub const EMBEDDER_TYPE: &str = "bert";

#[derive(Deserialize)]
struct Config {
    hidden_act: String,
    pad_token_id: usize,
}

/// The reader takes one sequence, and gives each token a logit for an answer's start and one for its end.
pub fn reader_to_onnx(folder: &Path, target: &Path) -> Result<()> {
    let (mut net, config) = open(folder, target)?;
    let states = encode(&mut net, "roberta.", config.pad_token_id + 1, None)?;
    let logits = net.linear(&states, "qa_outputs", 1.0)?;
    net.graph.finish(&logits)
}

/// The embedder takes several texts end to end, and gives each token's last vector.
pub fn embedder_to_onnx(folder: &Path, target: &Path) -> Result<()> {
    let (mut net, _) = open(folder, target)?;
    let mask = net.graph.input(MASK, Element::Float, 2);
    let states = encode(&mut net, "", 0, Some(&mask))?;
    net.graph.finish(&states)
}

fn open(folder: &Path, target: &Path) -> Result<(Layers, Config)> {
    let config: Config = read_json(&folder.join("config.json"))?;
    ensure!(config.hidden_act == "gelu", "this model's activation is not gelu");
    Ok((Layers::open(folder, target)?, config))
}

fn encode(
    net: &mut Layers,
    prefix: &str,
    first_position: usize,
    mask: Option<&Name>,
) -> Result<Name> {
    let mut states = embed(net, prefix, first_position)?;
    for layer in 0..net.sizes.num_hidden_layers {
        let name = format!("{prefix}encoder.layer.{layer}");
        let part = |part: &str| format!("{name}.attention.self.{part}");
        let scale = (net.head_width() as f32).sqrt().recip();
        let queries = net.by_head(&states, &part("query"), scale)?;
        let keys = net.by_head(&states, &part("key"), 1.0)?;
        let values = net.by_head(&states, &part("value"), 1.0)?;
        let mut scores = net.times_transposed(&queries, &keys);
        if let Some(mask) = mask {
            scores = net.graph.op("Add", &[&scores, mask], &[]);
        }
        let attended = net.mix(&scores, &values);
        states = net.after_attention(&attended, &states, &name)?;
    }
    Ok(states)
}

fn embed(net: &mut Layers, prefix: &str, first_position: usize) -> Result<Name> {
    let table = |name: &str| format!("{prefix}embeddings.{name}_embeddings.weight");
    let places = net.matrix(&table("position"))?;
    ensure!(first_position <= places.nrows(), "this model has no positions after its padding");
    // Every token has the first type.
    let places =
        &places.slice(s![first_position.., ..]) + &net.matrix(&table("token_type"))?.row(0);
    let places = net.graph.weight(places.shape(), places.iter().copied())?;
    let words = net.tensor(&table("word"))?;
    let [words, places] = [(words, TOKENS), (places, POSITIONS)].map(|(table, input)| {
        let input = net.graph.input(input, Element::Int64, 1);
        net.graph.op("Gather", &[&table, &input], &[("axis", Int(0))])
    });
    let sum = net.graph.op("Add", &[&words, &places], &[]);
    net.normalize(&sum, &format!("{prefix}embeddings.LayerNorm"))
}
