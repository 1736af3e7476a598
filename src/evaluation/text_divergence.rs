//! Reading one text with every model of a comparison. The reference reads it once, and only
//! sketches of its distributions are kept, in memory.

use std::time::Instant;

use anyhow::Result;
use cleanse_llama::{TextReader, ggml};
use cleanse_method::divergence::{Deviations, Sketches};
use cleanse_method::text::plain::PlainText;
use cleanse_reports::log::side::ModelId;
use cleanse_reports::log::text::{MeasuredModel, TextLog, TextRow, path_for};
use itertools::Itertools;

use super::drift::ModelRun;

/// A model that takes longer than this tells how far it is.
const QUIET_SECONDS: u64 = 30;

/// Adds what is missing to the reference's text log, and gives a log of these models alone. One of
/// another text is replaced.
pub fn measure(reference: &ModelRun, others: &[ModelRun], text: &PlainText) -> Result<TextLog> {
    let (path, mut original) = (path_for(&reference.log), described(reference)?);
    let wanted: Vec<_> = others.iter().map(described).try_collect()?;
    let mut reader = TextReader::load(&reference.model, &reference.settings.engine)?;
    let windows = reader.windows(&text.name, &text.text)?;
    let is_alike = |TextLog { header, .. }: &TextLog| {
        header.text_sha256 == text.sha256()
            && header.window == reader.width
            && header.reference.is(&original)
    };
    let mut log = match TextLog::open(&path)?.filter(is_alike) {
        Some(log) => log,
        None => {
            original.tokens_per_second = Some(reader.speed(&windows[0])?);
            TextLog::new(&text.name, text.sha256(), [reader.width, windows.len()], original)
        }
    };
    let is_missing = |model: &MeasuredModel| !log.rows.iter().any(|row| row.model.is(model));
    let missing = others.iter().zip(&wanted).filter(|(_, model)| is_missing(model)).collect_vec();
    let mut sketches = windows.iter().map(|_| Sketches::default()).collect_vec();
    if !missing.is_empty() {
        read(&mut reader, reference, &windows, |at, logits, token| {
            sketches[at].add(logits, token)
        })?;
    }
    drop(reader);
    for (run, model) in missing {
        let mut row = TextRow { model: model.clone(), windows: Vec::new() };
        if run.facts.vocabulary_hash == reference.facts.vocabulary_hash {
            let mut reader = TextReader::load(&run.model, &run.settings.engine)?;
            row.windows.resize(windows.len(), Deviations::default());
            read(&mut reader, run, &windows, |at, logits, token| {
                row.windows[at].add(&sketches[at], logits, token);
            })?;
            row.model.tokens_per_second = Some(reader.speed(&windows[0])?);
        }
        log.rows.push(row);
        log.save(&path)?;
    }
    let row_of = |model: &MeasuredModel| {
        let row = log.rows.iter().find(|row| row.model.is(model))?;
        let model =
            MeasuredModel { tokens_per_second: row.model.tokens_per_second, ..model.clone() };
        Some(TextRow { model, windows: row.windows.clone() })
    };
    Ok(TextLog { rows: wanted.iter().filter_map(row_of).collect(), ..log })
}

fn described(run: &ModelRun) -> Result<MeasuredModel> {
    let (model_sha256, cache) =
        (ggml::sha256(&run.model, None)?, run.settings.engine.cache_types());
    let id = ModelId { model: run.name.clone(), model_sha256, cache };
    Ok(MeasuredModel { id, model_facts: run.facts.clone(), tokens_per_second: None })
}

/// `each` is given the window's number too.
fn read(
    reader: &mut TextReader,
    run: &ModelRun,
    windows: &[Vec<u32>],
    mut each: impl FnMut(usize, &[f32], u32),
) -> Result<()> {
    tracing::info!("Reading the text with {}", run.title());
    let mut last_said = Instant::now();
    for (at, window) in windows.iter().enumerate() {
        if last_said.elapsed().as_secs() >= QUIET_SECONDS {
            tracing::info!("  {at} of {} windows", windows.len());
            last_said = Instant::now();
        }
        reader.read(window, |logits, token| each(at, logits, token))?;
    }
    Ok(())
}
