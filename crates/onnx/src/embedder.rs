//! The embedder, on the graph that `convert/bert.rs` builds.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cleanse_base::settings::Engine;
use cleanse_base::threads::side_by_side;
use cleanse_method::head::{Head, States};
use cleanse_method::intent::Intent;
use cleanse_method::traits::{EmbeddingModel, Meaning};
use itertools::Itertools;
use ndarray::{Axis, s};
use ort::session::Session;
use tokenizers::{Encoding, Tokenizer, TruncationDirection};

use super::encoder::Encoder;
use super::packed::{self, list};
use super::reader::{POSITIONS, TOKENS};
use super::{matrix, runtime};

const MOST_TOKENS: usize = 512;

pub struct SentenceEncoder {
    session: Session,
    tokenizer: Tokenizer,
    kinds: Head,
    asks: Head,
    material: Head,
}

impl SentenceEncoder {
    pub fn load(folder: &Path, graph: &Path, library: &Path, engine: &Engine) -> Result<Self> {
        let (session, tokenizer) = side_by_side(
            || runtime::on_the_cpu(graph, library, engine),
            || Encoder::read_tokenizer(&folder.join("tokenizer.json")),
        );
        Ok(Self {
            session: session?,
            tokenizer: tokenizer?,
            kinds: Head::for_kinds(),
            asks: Head::for_questions(),
            material: Head::for_material(),
        })
    }

    fn encode(&self, text: &str) -> Result<Encoding> {
        let opening = &text[..text.floor_char_boundary(8 * MOST_TOKENS)];
        let mut encoding = self.tokenizer.encode(opening, true).map_err(anyhow::Error::msg)?;
        encoding.truncate(MOST_TOKENS, 0, TruncationDirection::Right);
        Ok(encoding)
    }
}

impl EmbeddingModel for SentenceEncoder {
    fn embed(&mut self, texts: &[String]) -> Result<Vec<Meaning>> {
        let encoded: Vec<_> = texts.iter().map(|text| self.encode(text)).try_collect()?;
        let mut meanings = Vec::new();
        for batch in packed::batches(&encoded) {
            let inputs = ort::inputs![
                TOKENS => list(batch.iter().flat_map(Encoding::get_ids).map(|&id| id.into()).collect())?,
                POSITIONS => list(batch.iter().flat_map(|text| 0..text.len() as i64).collect())?,
                packed::input::MASK => packed::mask(batch)?,
            ];
            let outputs = self.session.run(inputs).context("the embedder failed")?;
            let mut rest = matrix(&outputs[0])?;
            ensure!(
                rest.iter().all(|x| x.is_finite()),
                "the embedder's vectors hold NaN or infinity"
            );
            for text in batch {
                let vectors;
                (vectors, rest) = rest.split_at(Axis(0), text.len());
                let whole =
                    vectors.mean_axis(Axis(0)).context("the embedder's tokenizer adds no marks")?;
                // The first and the last token only mark the text's ends.
                let inner = 1..text.len() - 1;
                let spans = text.get_offsets()[inner.clone()]
                    .iter()
                    .map(|&(start, end)| start..end)
                    .collect();
                let vector = &whole / whole.dot(&whole).sqrt();
                let states =
                    States { spans, tokens: vectors.slice(s![inner, ..]).to_owned(), whole };
                meanings.push(Meaning {
                    vector,
                    marks: self.kinds.mark(&states),
                    intent: Intent::of(&self.asks.mark(&states)),
                    is_material: self.material.mark(&states).mean(0) > 0.0,
                });
            }
        }
        Ok(meanings)
    }
}
