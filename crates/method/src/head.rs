//! The small networks that cleanse has trained on frozen models' token vectors. `scripts/judge` makes them.

use std::ops::Range;

use half::f16;
use ndarray::{Array1, Array2};
use safetensors::SafeTensors;

macro_rules! weights {
    ($name:literal) => {
        include_bytes!(concat!("../../../calibrations/heads/", $name, ".safetensors"))
    };
}

const FOR_ENTAILMENT: [&[u8]; 3] = [
    weights!("deberta-v3-large-fever"),
    weights!("deberta-v3-base-fever"),
    weights!("mdeberta-v3-base"),
];

/// What a model computed for one text.
pub struct States {
    /// Where each token stands in the text, in bytes.
    pub spans: Vec<Range<usize>>,
    /// Each token has a row.
    pub tokens: Array2<f32>,
    pub whole: Array1<f32>,
}

/// What a head makes of each token. Its columns are the head's outputs.
#[derive(Debug, Clone, Default)]
pub struct Marks {
    pub spans: Vec<Range<usize>>,
    pub logits: Array2<f32>,
}

pub struct Head {
    token: Array2<f32>,
    whole: Array2<f32>,
    bias: Array2<f32>,
    output: Array2<f32>,
    output_bias: Array2<f32>,
}

impl Head {
    /// The one on the embedder, which tells what claims nothing.
    pub fn for_kinds() -> Self {
        Self::read(weights!("kinds"))
    }

    /// The one on the embedder that tells what a question wants.
    pub fn for_questions() -> Self {
        Self::read(weights!("asks"))
    }

    /// The one on the embedder that tells material to answer from, from talk about the speakers.
    pub fn for_material() -> Self {
        Self::read(weights!("material"))
    }

    /// The one that finds unsupported words, if there is one for the model with this hash.
    pub fn for_entailment(model_sha256: &str) -> Option<Self> {
        let is_for_it = |file: &&[u8]| {
            let header = SafeTensors::read_metadata(file).expect("it is valid").1;
            header.metadata().iter().flatten().any(|(_, hash)| hash == model_sha256)
        };
        FOR_ENTAILMENT.into_iter().find(is_for_it).map(Self::read)
    }

    fn read(file: &[u8]) -> Self {
        let tensors = SafeTensors::deserialize(file).expect("it is valid");
        let [token, whole, bias, output, output_bias] =
            ["token", "whole", "bias", "output", "output_bias"].map(|name| {
                let tensor = tensors.tensor(name).expect("a head has it");
                let halves = tensor.data().as_chunks().0.iter();
                let values = halves.map(|&bytes| f16::from_le_bytes(bytes).to_f32()).collect();
                Array2::from_shape_vec((tensor.shape()[0], tensor.shape()[1]), values)
                    .expect("it is a matrix")
            });
        Self { token, whole, bias, output, output_bias }
    }

    pub fn mark(&self, States { spans, tokens, whole }: &States) -> Marks {
        let hidden = tokens.dot(&self.token.t()) + self.whole.dot(whole) + &self.bias;
        let logits = hidden.mapv(|sum| sum.max(0.0)).dot(&self.output.t()) + &self.output_bias;
        Marks { spans: spans.clone(), logits }
    }
}

impl Marks {
    fn of(&self, output: usize) -> impl Iterator<Item = f32> {
        self.logits.outer_iter().map(move |token| token[output])
    }

    /// This is 0 for a text with no tokens.
    pub fn highest(&self, output: usize) -> f64 {
        self.of(output).reduce(f32::max).unwrap_or_default().into()
    }

    pub fn mean(&self, output: usize) -> f64 {
        crate::stats::mean(self.of(output).map(f64::from)).unwrap_or_default()
    }

    /// Whether any token that touches the span has at least this logit.
    pub fn reach(&self, output: usize, least: f64, span: &Range<usize>) -> bool {
        let touches = |token: &Range<usize>| token.start < span.end && token.end > span.start;
        let mut tokens = self.spans.iter().zip(self.of(output));
        tokens.any(|(token, logit)| touches(token) && f64::from(logit) >= least)
    }
}
