//! From a publisher's safetensors to an ONNX graph, for DeBERTa-v3, RoBERTa and BERT.

pub mod bert;
pub mod deberta;
mod layers;

/// A converted model's folder keeps the hash of what it was made from, since the graph's own
/// constants may differ in their last bit from one CPU to another.
pub const SOURCE_HASH: &str = "source.sha256";
