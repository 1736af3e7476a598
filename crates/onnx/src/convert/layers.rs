//! The parts that BERT's kin share, as nodes of an ONNX graph with a checkpoint's weights.

use std::path::Path;

use anyhow::Result;
use cleanse_base::checkpoint::Checkpoint;
use cleanse_base::text_file::read_json;
use ndarray::{Array1, Array2};
use serde::Deserialize;

use crate::graph::Attribute::{Float, Int, Ints};
use crate::graph::{Graph, Name};

#[derive(Deserialize)]
pub struct Sizes {
    hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub layer_norm_eps: f32,
}

pub struct Layers {
    pub sizes: Sizes,
    pub checkpoint: Checkpoint,
    pub graph: Graph,
}

impl Layers {
    /// The graph and its weights are written into `target`.
    pub fn open(folder: &Path, target: &Path) -> Result<Self> {
        let sizes = read_json(&folder.join("config.json"))?;
        Ok(Self { sizes, checkpoint: Checkpoint::open(folder)?, graph: Graph::create(target)? })
    }

    /// Weighs the values by the softmax of the scores, and joins the heads again.
    pub fn mix(&mut self, scores: &Name, values: &Name) -> Name {
        let weights = self.graph.op("Softmax", &[scores], &[("axis", Int(2))]);
        let mixed = self.graph.op("MatMul", &[&weights, values], &[]);
        let by_token = self.transpose(&mixed, &[1, 0, 2]);
        self.reshape(&by_token, &[-1, self.sizes.hidden_size as i64])
    }

    /// The rest of a layer whose attention has made `attended` of `states`.
    pub fn after_attention(&mut self, attended: &Name, states: &Name, layer: &str) -> Result<Name> {
        let states = self.residual(attended, states, &format!("{layer}.attention.output"))?;
        let widened = self.activated(&states, &format!("{layer}.intermediate.dense"))?;
        self.residual(&widened, &states, &format!("{layer}.output"))
    }

    /// The result is `[heads, tokens, head width]`.
    pub fn by_head(&mut self, input: &Name, module: &str, scale: f32) -> Result<Name> {
        let projected = self.linear(input, module, scale)?;
        let shape = [-1, self.sizes.num_attention_heads as i64, self.head_width() as i64];
        let split = self.reshape(&projected, &shape);
        Ok(self.transpose(&split, &[1, 0, 2]))
    }

    fn residual(&mut self, input: &Name, skipped: &Name, module: &str) -> Result<Name> {
        let output = self.linear(input, &format!("{module}.dense"), 1.0)?;
        let sum = self.graph.op("Add", &[&output, skipped], &[]);
        self.normalize(&sum, &format!("{module}.LayerNorm"))
    }

    pub fn activated(&mut self, input: &Name, module: &str) -> Result<Name> {
        let output = self.linear(input, module, 1.0)?;
        Ok(self.graph.op("Gelu", &[&output], &[]))
    }

    pub fn linear(&mut self, input: &Name, module: &str, scale: f32) -> Result<Name> {
        let (weight, bias) = self.parameters(module)?;
        let weight = self.graph.weight(weight.shape(), weight.iter().map(|x| x * scale))?;
        let bias = self.graph.weight(bias.shape(), bias.iter().map(|x| x * scale))?;
        Ok(self.graph.op("Gemm", &[input, &weight, &bias], &[("transB", Int(1))]))
    }

    pub fn normalize(&mut self, input: &Name, module: &str) -> Result<Name> {
        let weight = self.tensor(&format!("{module}.weight"))?;
        let bias = self.tensor(&format!("{module}.bias"))?;
        let epsilon = [("epsilon", Float(self.sizes.layer_norm_eps))];
        Ok(self.graph.op("LayerNormalization", &[input, &weight, &bias], &epsilon))
    }

    pub fn times_transposed(&mut self, left: &Name, right: &Name) -> Name {
        let right = self.transpose(right, &[0, 2, 1]);
        self.graph.op("MatMul", &[left, &right], &[])
    }

    pub fn transpose(&mut self, input: &Name, order: &[i64]) -> Name {
        self.graph.op("Transpose", &[input], &[("perm", Ints(order))])
    }

    fn reshape(&mut self, input: &Name, shape: &[i64]) -> Name {
        let shape = self.graph.ints(shape);
        self.graph.op("Reshape", &[input, &shape], &[])
    }

    pub fn tensor(&mut self, name: &str) -> Result<Name> {
        self.graph.weight(self.checkpoint.shape(name)?, self.checkpoint.values(name)?)
    }

    pub fn parameters(&self, module: &str) -> Result<(Array2<f32>, Array1<f32>)> {
        let bias = self.checkpoint.values(&format!("{module}.bias"))?;
        Ok((self.matrix(&format!("{module}.weight"))?, bias.into()))
    }

    pub fn matrix(&self, name: &str) -> Result<Array2<f32>> {
        let shape = self.checkpoint.shape(name)?;
        Ok(ndarray::ArrayD::from_shape_vec(shape, self.checkpoint.values(name)?)?
            .into_dimensionality()?)
    }

    pub fn head_width(&self) -> usize {
        self.sizes.hidden_size / self.sizes.num_attention_heads.max(1)
    }
}
