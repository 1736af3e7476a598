//! A graph's large matrices in 8 bits.
//!
//! ONNX Runtime's `MatMulNBits` has a scale for every block, of the weights and of the inputs. With
//! one for each matrix, as in plain int8, DeBERTa's few huge values drown the others.

use anyhow::Result;

use super::proto::TensorProto;
use super::rewrite::{Linear, Rewrite};
use super::{Attribute, Element};

const BLOCK: usize = 128;

impl Rewrite {
    pub fn multiply_in_8_bits(&mut self) -> Result<()> {
        // The classifier is too small to gain anything.
        let is_large =
            |linear: &Linear| linear.rows >= BLOCK && linear.columns.is_multiple_of(BLOCK);
        for linear in self.linears()?.into_iter().filter(is_large) {
            let (numbers, scales) = rounded(&self.read(&linear)?[0]);
            let [rows, columns, block] =
                [linear.rows, linear.columns, BLOCK].map(|size| size as i64);
            let node = self.turn(linear.node, "com.microsoft", "MatMulNBits");
            let [matrix, of_blocks] =
                ["numbers", "scales"].map(|part| format!("{}_{part}", node.input[1]));
            node.input
                .splice(1..2, [matrix.clone(), of_blocks.clone(), String::new(), String::new()]);
            // Accuracy level 4 rounds the inputs to 8 bits too, which is where the speed comes from.
            let sizes = [("K", columns), ("N", rows), ("block_size", block)];
            let settings = sizes.into_iter().chain([("bits", 8), ("accuracy_level", 4)]);
            node.attribute =
                settings.map(|(name, value)| Attribute::Int(value).named(name)).collect();
            self.graph.initializer.extend([
                inline(matrix, Element::Byte, &[rows, columns / block, block], numbers),
                inline(of_blocks, Element::Float, &[rows, columns / block], scales),
            ]);
        }
        Ok(())
    }
}

/// Turns floats into numbers around 128, and the bytes of each block's scale.
fn rounded(floats: &[f32]) -> (Vec<u8>, Vec<u8>) {
    let (mut numbers, mut scales) = (Vec::with_capacity(floats.len()), Vec::new());
    for values in floats.as_chunks::<BLOCK>().0 {
        // Magnitudes sort like their bits, which compare faster.
        let largest = values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
        let scale = (f32::from_bits(largest) / 127.0).max(f32::MIN_POSITIVE);
        // Past 2^23 a float has no fraction, so the sum's lowest byte is the rounded number.
        let shift = (1 << 23) as f32 + 128.0;
        numbers.extend(values.map(|value| (value / scale + shift).to_bits() as u8));
        scales.extend(scale.to_le_bytes());
    }
    (numbers, scales)
}

fn inline(name: String, element: Element, dims: &[i64], raw_data: Vec<u8>) -> TensorProto {
    let (dims, data_type) = (dims.to_vec(), element as i32);
    TensorProto { name, dims, data_type, raw_data, ..TensorProto::default() }
}
