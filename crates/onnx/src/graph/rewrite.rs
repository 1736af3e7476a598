//! A graph from `convert/`, changed in memory at each start: it shows more, and a CPU runs it faster.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use prost::Message;

use super::proto::{GraphProto, ModelProto, NodeProto, OperatorSet};
use super::{Element, GRAPH_NAME, Name, WEIGHTS_FILE, value_info};
use crate::packed::input;

/// The kernel's operators, in `operators.rs`, have these names.
pub const OWN_DOMAIN: &str = "cleanse";
pub const ATTENTION: &str = "Attention";
pub const LINEAR: &str = "Linear";
pub const LAYER: &str = "layer";

pub struct Rewrite {
    model: ModelProto,
    graph: GraphProto,
    weights: PathBuf,
}

/// A linear layer of the graph.
pub struct Linear {
    node: usize,
    pub rows: usize,
    pub columns: usize,
    /// Where its weights and its biases start in the file.
    offsets: [u64; 2],
}

impl Rewrite {
    /// Gives `None` for a graph from elsewhere.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let weights = path.with_file_name(WEIGHTS_FILE);
        if !weights.exists() {
            return Ok(None);
        }
        let mut model = ModelProto::decode(&*std::fs::read(path)?)?;
        let graph = model.graph.take().filter(|graph| graph.name == GRAPH_NAME);
        Ok(graph.map(|graph| Self { model, graph, weights }))
    }

    pub fn linears(&self) -> Result<Vec<Linear>> {
        let constants: HashMap<_, _> =
            self.graph.initializer.iter().map(|constant| (&constant.name, constant)).collect();
        let linear = |(node, product): (usize, &NodeProto)| {
            let [_, weights, biases] = product.input.as_array()?;
            let &[rows, columns] = constants.get(weights)?.dims.as_array()?;
            let offset = |name| {
                let entries = &constants.get(name)?.external_data;
                entries.iter().find(|entry| entry.key == "offset")?.value.parse().ok()
            };
            let (rows, columns) = (rows.try_into().ok()?, columns.try_into().ok()?);
            Some(Linear { node, rows, columns, offsets: [offset(weights)?, offset(biases)?] })
        };
        let products =
            self.graph.node.iter().enumerate().filter(|(_, node)| node.op_type == "Gemm");
        products.map(|product| linear(product).context("a product lacks its weights")).collect()
    }

    /// Gives its weights and its biases. They are read, since mapping them would add to the memory.
    pub fn read(&self, linear: &Linear) -> Result<[Vec<f32>; 2]> {
        let mut file = File::open(&self.weights)?;
        let mut read = |offset: u64, count: usize| -> Result<Vec<f32>> {
            let mut values = vec![0.0; count];
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
            Ok(values)
        };
        let [weights, biases] = linear.offsets;
        Ok([read(weights, linear.rows * linear.columns)?, read(biases, linear.rows)?])
    }

    /// Makes the node one of this operator of the kernel's. It keeps its inputs and its output.
    fn turn(&mut self, node: usize, kind: &str) -> &mut NodeProto {
        if self.model.opset_import.iter().all(|known| known.domain != OWN_DOMAIN) {
            self.model.opset_import.push(OperatorSet { domain: OWN_DOMAIN.to_owned(), version: 1 });
        }
        let node = &mut self.graph.node[node];
        (node.domain, node.op_type, node.attribute) =
            (OWN_DOMAIN.to_owned(), kind.to_owned(), Vec::new());
        node
    }

    /// Hands it to an operator that holds the weights itself, and knows them by this number.
    pub fn hand_over(&mut self, linear: &Linear, number: usize) {
        let node = self.turn(linear.node, LINEAR);
        node.input.truncate(1);
        node.attribute.push(super::Attribute::Int(number as i64).named(LAYER));
    }

    /// Gives a DeBERTa further outputs, for a head to read: the tokens' vectors after four layers of
    /// its upper half, and each pair's first vector after the last.
    pub fn show_layers(&mut self) {
        if self.graph.input.iter().all(|input| input.name != input::FIRSTS) {
            return;
        }
        // The embeddings are normalized once, and each layer twice.
        let normalizing =
            self.graph.node.iter().filter(|node| node.op_type == "LayerNormalization");
        let layers: Vec<_> = normalizing.step_by(2).map(|node| &node.output[0]).collect();
        let last = layers.len() - 1;
        let shown = [last / 2, 2 * last / 3, 5 * last / 6, last.saturating_sub(1), last];
        let mut copies = Vec::new();
        for (index, layer) in shown.into_iter().enumerate() {
            let name = format!("layer_{index}");
            self.graph.output.push(value_info(&name, Element::Float, 2));
            copies.push(NodeProto {
                input: vec![layers[layer].clone()],
                output: vec![name],
                op_type: "Identity".to_owned(),
                ..NodeProto::default()
            });
        }
        self.graph.node.extend(copies);
    }

    /// Makes one node of each of DeBERTa's attentions, as `deberta.rs` builds them.
    pub fn fuse_attention(&mut self) {
        let makers: HashMap<_, _> =
            self.graph.node.iter().map(|node| (&node.output[0], node)).collect();
        let input = |of: &Name, kind: &str, index: usize| {
            makers.get(of).filter(|maker| maker.op_type == kind)?.input.get(index).cloned()
        };
        let operands = |by_token: &Name| {
            let mixed = &input(by_token, "Transpose", 0)?;
            let masked = input(&input(mixed, "MatMul", 0)?, "Softmax", 0)?;
            let three_terms = input(&masked, "Add", 0)?;
            let two_terms = input(&three_terms, "Add", 0)?;
            let (to_content, to_position) =
                (input(&two_terms, "Add", 0)?, input(&two_terms, "Add", 1)?);
            let from_position = input(&input(&three_terms, "Add", 1)?, "Transpose", 0)?;
            let transposed = |product: &Name| input(&input(product, "MatMul", 1)?, "Transpose", 0);
            let position_queries = transposed(&input(&from_position, "GatherElements", 0)?)?;
            let position_keys = transposed(&input(&to_position, "GatherElements", 0)?)?;
            // The kernel reads the vectors and the positions where they lie, and so spares their copies.
            Some(vec![
                input(&input(&to_content, "MatMul", 0)?, "Transpose", 0)?,
                input(&transposed(&to_content)?, "Transpose", 0)?,
                input(&input(mixed, "MatMul", 1)?, "Transpose", 0)?,
                input(&position_queries, "Gather", 0)?,
                input(&position_keys, "Gather", 0)?,
                input(&masked, "Add", 1)?,
                input(&input(&to_position, "GatherElements", 1)?, "Expand", 0)?,
                input(&position_keys, "Gather", 1)?,
            ])
        };
        let found: Vec<_> = self.graph.node.iter().map(|node| operands(&node.output[0])).collect();
        for (node, operands) in found.into_iter().enumerate() {
            if let Some(operands) = operands {
                self.turn(node, ATTENTION).input = operands;
            }
        }
    }

    /// Leaves out what is no longer used. The result still refers to the weights beside the file.
    pub fn into_bytes(self) -> Vec<u8> {
        let Self { model, mut graph, .. } = self;
        let mut used: HashSet<_> = graph.output.iter().map(|output| output.name.clone()).collect();
        for node in graph.node.iter().rev() {
            if used.contains(&node.output[0]) {
                used.extend(node.input.iter().cloned());
            }
        }
        graph.node.retain(|node| used.contains(&node.output[0]));
        graph.initializer.retain(|constant| used.contains(&constant.name));
        ModelProto { graph: Some(graph), ..model }.encode_to_vec()
    }
}
