//! Writes what a head learns from: each claim of some replies, as `check` shows it to an entailment
//! model, with that model's vectors. `scripts/judge/train` runs this.
//!
//!     vectors MODEL CACHE_FOLDER < replies.jsonl > claims.jsonl

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use cleanse_base::digest;
use cleanse_base::settings::{Engine, Settings};
use cleanse_method::judge::{Embedder, Examiner};
use cleanse_method::long::claims::Claims;
use cleanse_method::long::judging::against_sources;
use cleanse_method::question::{Question, Turn};
use cleanse_method::traits::{EmbeddingModel, Examined, Exhibit, Judgement, Meaning};
use cleanse_onnx::{Classifier, SentenceEncoder};
use cleanse_store::Store;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use half::f16;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Line {
    id: String,
    question: String,
    history: Vec<Turn>,
    context: Vec<String>,
    answer: String,
}

struct Recorder {
    model: Mutex<Classifier>,
    folder: PathBuf,
    /// What was examined for the reply at hand.
    records: Mutex<Vec<Value>>,
}

/// With a folder, it keeps the vectors there, and gives no marks.
struct Meanings<'a>(&'a Mutex<SentenceEncoder>, Option<&'a Path>);

fn cached(path: &Path, make: impl FnOnce() -> Result<Value>) -> Result<Value> {
    if !path.exists() {
        let draft = path.with_extension(std::process::id().to_string());
        fs::write(&draft, make()?.to_string())?;
        fs::rename(draft, path)?;
    }
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

impl Examiner for Recorder {
    fn looks_again(&self) -> bool {
        false
    }

    fn examine(&self, exhibit: Exhibit) -> BoxFuture<'_, Result<Examined>> {
        let Exhibit { passages, lead, claim } = &exhibit;
        let path = self.folder.join(hex::encode(digest::of_parts([passages, lead, claim])));
        let record = cached(&path.with_extension("json"), || {
            let (judged, states) = self.model.lock().unwrap().states(&exhibit)?;
            let states = states.context("the model shows no vectors")?;
            let values = states.whole.iter().chain(&states.tokens);
            fs::write(
                &path,
                values.flat_map(|&x| f16::from_f32(x).to_le_bytes()).collect::<Vec<_>>(),
            )?;
            let spans: Vec<_> = states.spans.iter().map(|span| [span.start, span.end]).collect();
            let odds = [judged.probability, judged.contradiction];
            Ok(
                json!({"file": path, "passages": passages, "lead": lead, "claim": claim, "spans": spans, "odds": odds}),
            )
        });
        async move {
            let record = record?;
            let [probability, contradiction] = Deserialize::deserialize(&record["odds"])?;
            self.records.lock().unwrap().push(record);
            let judgement = Judgement { probability, contradiction, entails: probability > 0.5 };
            Ok(Examined { judgement, marks: None })
        }
        .boxed()
    }
}

impl Embedder for Meanings<'_> {
    fn embed_few(&self, texts: Vec<String>) -> BoxFuture<'_, Result<Vec<Meaning>>> {
        async move {
            let embed = || self.0.lock().unwrap().embed(&texts);
            let Some(folder) = self.1 else { return embed() };
            let vectors = || Ok(embed()?.iter().map(|meaning| meaning.vector.to_vec()).collect());
            let vectors = cached(&folder.join(hex::encode(digest::of_parts(&texts))), vectors)?;
            let meaning =
                |vector: Vec<f32>| Meaning { vector: vector.into(), ..Meaning::default() };
            Ok(Vec::deserialize(vectors)?.into_iter().map(meaning).collect())
        }
        .boxed()
    }
}

fn main() -> Result<()> {
    let [_, name, cache] = std::env::args()
        .collect::<Vec<_>>()
        .try_into()
        .ok()
        .context("give a model and a folder")?;
    let settings = Settings::built_in();
    let (store, engine) =
        (Store::new(None, &settings)?, Engine { threads: Some(1), ..settings.engine.clone() });
    let runtime = store.fetch_runtime()?;
    let (folder, graph) = store.embedder()?.fetch()?;
    let encoder = Mutex::new(SentenceEncoder::load(&folder, &graph, &runtime, &engine)?);
    let (folder, graph) = store.entailment_model(&name)?.fetch()?;
    let model = Mutex::new(Classifier::load(&folder, &graph, &runtime, &engine)?);
    let [folder, meanings] = [&name, "meanings"].map(|inner| Path::new(&cache).join(inner));
    [&folder, &meanings].into_iter().try_for_each(fs::create_dir_all)?;
    let recorder = Recorder { model, folder, records: Mutex::default() };
    for line in std::io::stdin().lines() {
        let Line { id, question, history, context, answer } = serde_json::from_str(&line?)?;
        let question = Question::new(question).with_history(history).with_contexts(context);
        let found = futures_executor::block_on(async {
            let claims = Claims::of(&answer, &question, &Meanings(&encoder, None)).await?;
            against_sources(
                &question,
                &answer,
                &claims,
                &recorder,
                &Meanings(&encoder, Some(&meanings)),
            )
            .await
        })?;
        let records = std::mem::take(&mut *recorder.records.lock().unwrap());
        println!("{}", json!({"id": id, "sentences": found.sentences, "records": records}));
    }
    Ok(())
}
