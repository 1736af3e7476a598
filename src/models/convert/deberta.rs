//! A DeBERTa-v3 classifier (He et al., 2021) as an ONNX graph.
//!
//! It is leaner than an export. Several pairs are packed into one sequence with no padding, the
//! position projections are constants of which only the needed window is used, and the last layer
//! is computed for each pair's first token alone. `engine/onnx/packed.rs` builds the inputs.

use std::path::Path;

use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, Axis};
use serde::Deserialize;

use super::checkpoint::Checkpoint;
use crate::engine::onnx::graph::Attribute::{Float, Int, Ints};
use crate::engine::onnx::graph::{Element, Graph, Name};
use crate::engine::onnx::packed::input;
use crate::text_file::read_json;

pub const MODEL_TYPE: &str = "deberta-v2";

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f32,
}

/// Writes `model.onnx` and its weights into `target`.
pub fn to_onnx(folder: &Path, target: &Path) -> Result<()> {
    check_is_v3(&read_json(&folder.join("config.json"))?)?;
    let config: Config = read_json(&folder.join("config.json"))?;
    let (checkpoint, graph) = (Checkpoint::open(folder)?, Graph::create(target)?);
    Builder { config, checkpoint, graph }.build()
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

struct Builder {
    config: Config,
    checkpoint: Checkpoint,
    graph: Graph,
}

/// The tokens that a layer computes, and how each relates to every key.
struct Queries {
    states: Name,
    mask: Name,
    /// The shape is `[heads, queries, keys]`, and its transpose comes with it.
    buckets: Name,
    buckets_by_key: Name,
}

impl Builder {
    fn build(mut self) -> Result<()> {
        let tokens = self.graph.input(input::TOKENS, Element::Int64, 1);
        let firsts = self.graph.input(input::FIRSTS, Element::Int64, 1);
        let mask = self.graph.input(input::MASK, Element::Float, 2);
        let window = self.graph.input(input::WINDOW, Element::Int64, 1);
        let buckets = self.graph.input(input::BUCKETS, Element::Int64, 2);

        let table = self.tensor("deberta.embeddings.word_embeddings.weight")?;
        let embedded = self.graph.op("Gather", &[&table, &tokens], &[]);
        let states = self.normalize(&embedded, "deberta.embeddings.LayerNorm")?;
        let positions = self.relative_embeddings()?;

        let mut queries = self.queries(states, mask.clone(), &buckets);
        for layer in 0..self.config.num_hidden_layers {
            let keys = queries.states.clone();
            if layer + 1 == self.config.num_hidden_layers {
                let [states, mask, buckets] = [&keys, &mask, &buckets]
                    .map(|all| self.graph.op("Gather", &[all, &firsts], &[]));
                queries = self.queries(states, mask, &buckets);
            }
            let name = format!("deberta.encoder.layer.{layer}");
            let attended = self.attend(&name, &queries, &keys, &positions, &window)?;
            let states =
                self.residual(&attended, &queries.states, &format!("{name}.attention.output"))?;
            let widened = self.activated(&states, &format!("{name}.intermediate.dense"))?;
            queries.states = self.residual(&widened, &states, &format!("{name}.output"))?;
        }
        let pooled = self.activated(&queries.states, "pooler.dense")?;
        let logits = self.linear(&pooled, "classifier", 1.0)?;
        self.graph.finish(&logits)
    }

    fn queries(&mut self, states: Name, mask: Name, buckets: &Name) -> Queries {
        let for_each_head = self.graph.ints(&[self.config.num_attention_heads as i64, 1, 1]);
        let buckets = self.graph.op("Expand", &[buckets, &for_each_head], &[]);
        let buckets_by_key = self.transpose(&buckets, &[0, 2, 1]);
        Queries { states, mask, buckets, buckets_by_key }
    }

    /// Disentangled attention: content to content, content to position, and position to content.
    fn attend(
        &mut self,
        layer: &str,
        queries: &Queries,
        keys: &Name,
        positions: &Array2<f32>,
        window: &Name,
    ) -> Result<Name> {
        let [query, key, value] =
            ["query", "key", "value"].map(|part| format!("{layer}.attention.self.{part}_proj"));
        // Each of the three terms has one query in it, so scaling the queries scales their sum.
        let scale = (3.0 * self.head_width() as f32).sqrt().recip();
        let q = self.by_head(&queries.states, &query, scale)?;
        let k = self.by_head(keys, &key, 1.0)?;
        let v = self.by_head(keys, &value, 1.0)?;
        let position_q = self.projected_positions(positions, &query, scale, window)?;
        let position_k = self.projected_positions(positions, &key, 1.0, window)?;

        let mut scores = self.times_transposed(&q, &k);
        let to_position = self.times_transposed(&q, &position_k);
        let from_position = self.times_transposed(&k, &position_q);
        let last_axis = [("axis", Int(2))];
        let to_position =
            self.graph.op("GatherElements", &[&to_position, &queries.buckets], &last_axis);
        let from_position =
            self.graph.op("GatherElements", &[&from_position, &queries.buckets_by_key], &last_axis);
        let from_position = self.transpose(&from_position, &[0, 2, 1]);
        for term in [&to_position, &from_position, &queries.mask] {
            scores = self.graph.op("Add", &[&scores, term], &[]);
        }
        let weights = self.graph.op("Softmax", &[&scores], &last_axis);
        let mixed = self.graph.op("MatMul", &[&weights, &v], &[]);
        let by_token = self.transpose(&mixed, &[1, 0, 2]);
        Ok(self.reshape(&by_token, &[-1, self.config.hidden_size as i64]))
    }

    /// The result is `[heads, tokens, head width]`.
    fn by_head(&mut self, input: &Name, module: &str, scale: f32) -> Result<Name> {
        let projected = self.linear(input, module, scale)?;
        let shape = [-1, self.config.num_attention_heads as i64, self.head_width() as i64];
        let split = self.reshape(&projected, &shape);
        Ok(self.transpose(&split, &[1, 0, 2]))
    }

    /// The result is `[heads, window, head width]`.
    fn projected_positions(
        &mut self,
        positions: &Array2<f32>,
        module: &str,
        scale: f32,
        window: &Name,
    ) -> Result<Name> {
        let (weight, bias) = self.parameters(module)?;
        let projected = (positions.dot(&weight.t()) + bias) * scale;
        let shape = (positions.nrows(), self.config.num_attention_heads, self.head_width());
        let by_head = projected.to_shape(shape)?.permuted_axes([1, 0, 2]);
        let table = self.graph.weight(by_head.shape(), by_head.iter().copied())?;
        Ok(self.graph.op("Gather", &[&table, window], &[("axis", Int(1))]))
    }

    fn relative_embeddings(&self) -> Result<Array2<f32>> {
        let mut table = self.matrix("deberta.encoder.rel_embeddings.weight")?;
        for mut row in table.axis_iter_mut(Axis(0)) {
            let (mean, variance) = (row.mean().unwrap_or_default(), row.var(0.0));
            row.mapv_inplace(|x| (x - mean) / (variance + self.config.layer_norm_eps).sqrt());
        }
        let part =
            |name: &str| self.checkpoint.values(&format!("deberta.encoder.LayerNorm.{name}"));
        Ok(table * Array1::from(part("weight")?) + Array1::from(part("bias")?))
    }

    fn residual(&mut self, input: &Name, skipped: &Name, module: &str) -> Result<Name> {
        let output = self.linear(input, &format!("{module}.dense"), 1.0)?;
        let sum = self.graph.op("Add", &[&output, skipped], &[]);
        self.normalize(&sum, &format!("{module}.LayerNorm"))
    }

    fn activated(&mut self, input: &Name, module: &str) -> Result<Name> {
        let output = self.linear(input, module, 1.0)?;
        Ok(self.graph.op("Gelu", &[&output], &[]))
    }

    fn linear(&mut self, input: &Name, module: &str, scale: f32) -> Result<Name> {
        let (weight, bias) = self.parameters(module)?;
        let weight = self.graph.weight(weight.shape(), weight.iter().map(|x| x * scale))?;
        let bias = self.graph.weight(bias.shape(), bias.iter().map(|x| x * scale))?;
        Ok(self.graph.op("Gemm", &[input, &weight, &bias], &[("transB", Int(1))]))
    }

    fn normalize(&mut self, input: &Name, module: &str) -> Result<Name> {
        let weight = self.tensor(&format!("{module}.weight"))?;
        let bias = self.tensor(&format!("{module}.bias"))?;
        let epsilon = [("epsilon", Float(self.config.layer_norm_eps))];
        Ok(self.graph.op("LayerNormalization", &[input, &weight, &bias], &epsilon))
    }

    fn times_transposed(&mut self, left: &Name, right: &Name) -> Name {
        let right = self.transpose(right, &[0, 2, 1]);
        self.graph.op("MatMul", &[left, &right], &[])
    }

    fn transpose(&mut self, input: &Name, order: &[i64]) -> Name {
        self.graph.op("Transpose", &[input], &[("perm", Ints(order))])
    }

    fn reshape(&mut self, input: &Name, shape: &[i64]) -> Name {
        let shape = self.graph.ints(shape);
        self.graph.op("Reshape", &[input, &shape], &[])
    }

    fn tensor(&mut self, name: &str) -> Result<Name> {
        self.graph.weight(self.checkpoint.shape(name)?, self.checkpoint.values(name)?)
    }

    fn parameters(&self, module: &str) -> Result<(Array2<f32>, Array1<f32>)> {
        let bias = self.checkpoint.values(&format!("{module}.bias"))?;
        Ok((self.matrix(&format!("{module}.weight"))?, bias.into()))
    }

    fn matrix(&self, name: &str) -> Result<Array2<f32>> {
        let shape = self.checkpoint.shape(name)?;
        Ok(ndarray::ArrayD::from_shape_vec(shape, self.checkpoint.values(name)?)?
            .into_dimensionality()?)
    }

    fn head_width(&self) -> usize {
        self.config.hidden_size / self.config.num_attention_heads.max(1)
    }
}
