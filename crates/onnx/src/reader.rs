//! The reader, on the graph that `convert/bert.rs` builds.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cleanse_base::settings::Engine;
use cleanse_base::text_file::read_json;
use cleanse_method::traits::{Found, Reader};
use itertools::Itertools;
use ort::session::Session;

use serde::Deserialize;
use tokenizers::{Encoding, Tokenizer};

use super::encoder::Encoder;
use super::packed::list;
use super::runtime;

/// These are the names of the graph's inputs, each with one number for each token.
pub const TOKENS: &str = "tokens";
pub const POSITIONS: &str = "positions";

/// SQuAD's readers are trained with these three lengths, in tokens.
const MOST_IN_QUESTION: usize = 64;
const MOST_IN_WINDOW: usize = 384;
const MOST_IN_SPAN: usize = 30;
/// Windows share this many tokens, so that each sentence is whole in one of them.
const OVERLAP: usize = 96;
const KEPT_SPANS: usize = 8;

pub struct SpanFinder {
    session: Session,
    tokenizer: Tokenizer,
    marks: Marks,
}

#[derive(Deserialize)]
struct Marks {
    bos_token_id: u32,
    eos_token_id: u32,
}

impl SpanFinder {
    pub fn load(folder: &Path, graph: &Path, library: &Path, engine: &Engine) -> Result<Self> {
        Ok(Self {
            session: runtime::on_the_cpu(graph, library, engine)?,
            tokenizer: Encoder::read_tokenizer(&folder.join("tokenizer.json"))?,
            marks: read_json(&folder.join("config.json"))?,
        })
    }

    fn encode(&self, text: &str) -> Result<Encoding> {
        self.tokenizer.encode(text, false).map_err(anyhow::Error::msg)
    }

    /// Gives each span of the window its log-odds against "no answer", which the first token marks.
    fn spans(&mut self, question: &[u32], window: &[u32]) -> Result<Vec<(Range<usize>, f32)>> {
        let Marks { bos_token_id: first, eos_token_id: end } = self.marks;
        let tokens = [&[first], question, &[end, end], window, &[end]].concat();

        let inputs = ort::inputs![
            TOKENS => list(tokens.iter().map(|&id| id.into()).collect())?,
            POSITIONS => list((0..tokens.len() as i64).collect())?,
        ];
        let outputs = self.session.run(inputs).context("the reader failed")?;
        let logits = outputs[0].try_extract_tensor::<f32>()?.1.as_chunks::<2>().0;
        ensure!(
            logits.len() == tokens.len() && logits.as_flattened().iter().all(|x| x.is_finite()),
            "the reader's logits are not two finite numbers for each token"
        );
        let (none, inside) = (logits[0][0] + logits[0][1], &logits[question.len() + 3..]);
        let from = |start: usize| {
            let lasts = start..window.len().min(start + MOST_IN_SPAN);
            lasts.map(move |last| (start..last + 1, inside[start][0] + inside[last][1] - none))
        };
        Ok((0..window.len()).flat_map(from).collect())
    }
}

impl Reader for SpanFinder {
    fn find(&mut self, question: &str, passage: &str) -> Result<Option<Found>> {
        let (asked, read) = (self.encode(question)?, self.encode(passage)?);
        if asked.len() > MOST_IN_QUESTION || read.is_empty() {
            return Ok(None);
        }
        let room = MOST_IN_WINDOW - asked.len() - 4;
        let likeliest = |a: &(Range<usize>, f32), b: &(Range<usize>, f32)| b.1.total_cmp(&a.1);
        let mut best = Vec::new();
        for start in (0..read.len().saturating_sub(OVERLAP).max(1)).step_by(room - OVERLAP) {
            let window = &read.get_ids()[start..read.len().min(start + room)];
            let spans = self.spans(asked.get_ids(), window)?.into_iter();
            let placed = spans.map(|(span, odds)| (start + span.start..start + span.end, odds));
            best.extend(placed.k_smallest_by(KEPT_SPANS, likeliest));
        }
        let best = best.into_iter().sorted_by(likeliest).unique_by(|(span, _)| span.clone());
        let best = best.take(KEPT_SPANS).collect_vec();
        let top = best[0].1;
        let log_odds = top + best.iter().map(|(_, odds)| (odds - top).exp()).sum::<f32>().ln();
        let offsets = read.get_offsets();
        let text = |(span, odds): (Range<usize>, f32)| {
            let text = passage.get(offsets[span.start].0..offsets[span.end - 1].1)?;
            Some((text.trim().to_owned(), (odds - log_odds).exp()))
        };
        let spans = best.into_iter().filter_map(text).filter(|&(_, share)| share >= 0.01);
        Ok(Some(Found { log_odds, spans: spans.collect() }))
    }
}
