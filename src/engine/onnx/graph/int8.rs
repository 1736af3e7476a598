//! A graph from `deberta.rs` with its large matrices in 8 bits. It is made in memory, at each start.
//!
//! ONNX Runtime's `MatMulNBits` has a scale for every block, of the weights and of the inputs. With
//! one for each matrix, as in plain int8, DeBERTa's few huge values drown the others.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use prost::Message;

use super::proto::{ModelProto, OperatorSet, TensorProto};
use super::{Attribute, Element, GRAPH_NAME, WEIGHTS_FILE};

const BLOCK: usize = 128;
const DOMAIN: &str = "com.microsoft";

/// Gives `None` for a graph from elsewhere. The result still refers to the weights beside the file.
pub fn quantized(path: &Path) -> Result<Option<Vec<u8>>> {
    let Ok(mut weights) = File::open(path.with_file_name(WEIGHTS_FILE)) else { return Ok(None) };
    let mut model = ModelProto::decode(&*std::fs::read(path)?)?;
    let Some(graph) = model.graph.as_mut().filter(|graph| graph.name == GRAPH_NAME) else {
        return Ok(None);
    };
    let mut constants: HashMap<_, _> =
        graph.initializer.iter_mut().map(|t| (t.name.clone(), t)).collect();
    let (mut all_scales, mut values) = (Vec::new(), Vec::new());
    for node in graph.node.iter_mut().filter(|node| node.op_type == "Gemm") {
        let [input, name, bias] =
            node.input.as_array().context("a product lacks its bias")?.clone();
        let matrix = constants.get_mut(&name).context("a product lacks its weights")?;
        let &[rows, columns] = matrix.dims.as_array().context("a weight is no matrix")?;
        // The classifier is too small to gain anything.
        if rows < BLOCK as i64 || columns % BLOCK as i64 != 0 {
            continue;
        }
        let offset = matrix.external_data.iter().find(|entry| entry.key == "offset");
        weights.seek(SeekFrom::Start(offset.context("a weight has no place")?.value.parse()?))?;
        values.resize(usize::try_from(4 * rows * columns)?, 0);
        weights.read_exact(&mut values)?;
        let (numbers, scales) = rounded(&values);

        let (blocks, scales_name) = (columns / BLOCK as i64, format!("{name}_scales"));
        **matrix = inline(&name, Element::Byte, &[rows, blocks, BLOCK as i64], numbers);
        all_scales.push(inline(&scales_name, Element::Float, &[rows, blocks], scales));
        (node.op_type, node.domain) = ("MatMulNBits".to_owned(), DOMAIN.to_owned());
        node.input = vec![input, name, scales_name, String::new(), String::new(), bias];
        // Accuracy level 4 rounds the inputs to 8 bits too, which is where the speed comes from.
        let sizes = [("K", columns), ("N", rows), ("block_size", BLOCK as i64)];
        let settings = sizes.into_iter().chain([("bits", 8), ("accuracy_level", 4)]);
        node.attribute = settings.map(|(name, value)| Attribute::Int(value).named(name)).collect();
    }
    graph.initializer.extend(all_scales);
    model.opset_import.push(OperatorSet { domain: DOMAIN.to_owned(), version: 1 });
    Ok(Some(model.encode_to_vec()))
}

/// Turns the bytes of floats into numbers around 128, and the bytes of each block's scale.
fn rounded(floats: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut numbers, mut scales) = (Vec::with_capacity(floats.len() / 4), Vec::new());
    for block in floats.as_chunks::<4>().0.as_chunks::<BLOCK>().0 {
        let values = block.map(f32::from_le_bytes);
        // Magnitudes sort like their bits, and integers are compared many at a time.
        let largest = values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
        let scale = (f32::from_bits(largest) / 127.0).max(f32::MIN_POSITIVE);
        // Past 2^23 a float has no fraction, so the sum's lowest byte is the rounded number.
        let shift = (1 << 23) as f32 + 128.0;
        numbers.extend(values.map(|value| (value / scale + shift).to_bits() as u8));
        scales.extend(scale.to_le_bytes());
    }
    (numbers, scales)
}

fn inline(name: &str, element: Element, dims: &[i64], raw_data: Vec<u8>) -> TensorProto {
    let (name, dims, data_type) = (name.to_owned(), dims.to_vec(), element as i32);
    TensorProto { name, dims, data_type, raw_data, ..TensorProto::default() }
}
