//! Reading one text with every model of a comparison. The reference reads it once, and only
//! sketches of its distributions are kept, in memory.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;

use super::drift::ModelRun;
use super::log::text::{MeasuredModel, TextLog, TextRow, path_for};
use crate::engine::llama::{TextReader, ggml};
use crate::method::divergence::{Deviations, Sketches};
use crate::method::text::plain::PlainText;
use crate::progress::Progress;

/// A model that takes longer than this tells how far it is.
const QUIET_SECONDS: u64 = 30;

/// Adds what is missing to the reference's text log, and gives a log of these models alone. One of
/// another text is replaced.
pub fn measure(
    reference: &ModelRun,
    others: &[ModelRun],
    text: &PlainText,
    progress: &dyn Progress,
) -> Result<TextLog> {
    let (path, mut own) = (path_for(&reference.log), described(reference)?);
    let wanted: Vec<_> = others.iter().map(described).try_collect()?;
    let mut reader = TextReader::load(&reference.model, &reference.settings.engine)?;
    let windows = reader.windows(&text.name, &text.text)?;
    let is_alike = |log: &TextLog| {
        let header = &log.header;
        header.text_sha256 == text.sha256()
            && header.window == reader.width
            && header.reference.is(&own)
    };
    let mut log = match TextLog::open(&path)?.filter(is_alike) {
        Some(log) => log,
        None => {
            own.tokens_per_second = Some(reader.speed(&windows[0])?);
            TextLog::new(&text.name, text.sha256(), [reader.width, windows.len()], own)
        }
    };
    let is_missing = |model: &MeasuredModel| !log.rows.iter().any(|row| row.model.is(model));
    let missing = others.iter().zip(&wanted).filter(|(_, model)| is_missing(model)).collect_vec();
    let mut sketches = windows.iter().map(|_| Sketches::default()).collect_vec();
    if !missing.is_empty() {
        read(&mut reader, reference, &windows, progress, |at, logits, token| {
            sketches[at].add(logits, token)
        })?;
    }
    drop(reader);
    for (run, model) in missing {
        let mut row = TextRow { model: model.clone(), windows: Vec::new() };
        if run.facts.vocabulary_hash == reference.facts.vocabulary_hash {
            let mut reader = TextReader::load(&run.model, &run.settings.engine)?;
            row.windows.resize(windows.len(), Deviations::default());
            read(&mut reader, run, &windows, progress, |at, logits, token| {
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
    Ok(MeasuredModel {
        model: run.name.clone(),
        model_sha256: ggml::sha256(&run.model, None)?,
        cache: run.settings.engine.cache_types(),
        model_facts: run.facts.clone(),
        tokens_per_second: None,
    })
}

/// `each` is given the window's number too.
fn read(
    reader: &mut TextReader,
    run: &ModelRun,
    windows: &[Vec<u32>],
    progress: &dyn Progress,
    mut each: impl FnMut(usize, &[f32], u32),
) -> Result<()> {
    progress.say(&format!("Reading the text with {}", run.title()));
    let mut last_said = Instant::now();
    for (at, window) in windows.iter().enumerate() {
        if last_said.elapsed().as_secs() >= QUIET_SECONDS {
            progress.say(&format!("  {at} of {} windows", windows.len()));
            last_said = Instant::now();
        }
        reader.read(window, |logits, token| each(at, logits, token))?;
    }
    Ok(())
}
