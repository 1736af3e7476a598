//! From a publisher's safetensors to an ONNX graph, for DeBERTa-v3 and RoBERTa.

pub mod deberta;
mod layers;
pub mod roberta;
