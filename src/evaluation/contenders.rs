//! What a comparison sets side by side: files, each with a type of KV cache.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cleanse_base::error::ensure_or;
use cleanse_base::settings::{CacheType, CacheTypes, Settings};
use cleanse_method::text::plain::PlainText;
use cleanse_store::{ImportanceSource, ModelReference, Store, WantedLlm};
use itertools::Itertools;

/// A matrix's text may hold this share of the measured one.
const MOST_SHARED: f64 = 0.1;
const USUAL: [&str; 4] = ["F16", "Q8_0", "Q4_K_M", "Q3_K_M"];

/// The flags that choose them.
pub struct Wishes<'a> {
    pub models: &'a [String],
    /// With these, the settings' model is compared at each. One may end in `/CACHE_TYPE`.
    pub quants: &'a [String],
    /// Each model is run with each.
    pub cache_types: &'a [CacheType],
    pub importance: Option<ImportanceSource>,
}

pub struct Contenders<'a> {
    pub models: Vec<WantedLlm<'a>>,
    /// Each is an index into `models`, and a cache. The first is the reference.
    pub all: Vec<(usize, CacheTypes)>,
}

impl<'a> Contenders<'a> {
    /// Checks the names, and fetches nothing. `text` is the one that will be measured.
    pub fn of(
        store: &'a Store<'a>,
        settings: &Settings,
        wishes: Wishes<'_>,
        text: Option<&PlainText>,
    ) -> Result<Self> {
        let Wishes { models, quants, cache_types, importance } = wishes;
        ensure_or!(
            Usage,
            quants.is_empty() || models.len() <= 1,
            "--quants quantizes one model, and -m names {}\n  give one -m, or leave --quants out",
            models.len()
        );
        let base = ModelReference::parse(&settings.model, &settings.models).base;
        let quantized = |wish: &str| {
            let (quant, cache) = wish.split_once('/').map_or((wish, None), |(a, b)| (a, Some(b)));
            anyhow::Ok((format!("{base}:{quant}"), cache.map(CacheType::named).transpose()?))
        };
        let quants = quants.iter().map(|quant| quant.trim()).filter(|quant| !quant.is_empty());
        let mut named: Vec<_> = quants.map(quantized).try_collect()?;
        if named.is_empty() && models.len() <= 1 && cache_types.len() <= 1 {
            named.extend(
                usual_types(store, &settings.model, &base)?.into_iter().map(|name| (name, None)),
            );
        } else if named.is_empty() {
            let models =
                if models.is_empty() { std::slice::from_ref(&settings.model) } else { models };
            named.extend(models.iter().map(|name| (name.clone(), None)));
        }
        let caches = |wished: Option<CacheType>| match (wished, cache_types) {
            (Some(wished), _) => vec![CacheTypes::both(wished)],
            (None, []) => vec![settings.engine.cache_types()],
            (None, all) => all.iter().copied().unique().map(CacheTypes::both).collect(),
        };
        let mut all = Vec::new();
        for (at, &(_, wished)) in named.iter().enumerate() {
            all.extend(caches(wished).into_iter().map(|cache| (at, cache)));
        }
        let advice = "give --quants F16,Q4_K_M, or -m for each";
        ensure_or!(Usage, all.len() >= 2, "a comparison needs two models or more\n  {advice}");
        let mut models: Vec<_> =
            named.iter().map(|(name, _)| store.language_model(name)).try_collect()?;
        importance.into_iter().try_for_each(|source| use_importance(source, &mut models, text))?;
        models.iter().try_for_each(WantedLlm::check_importance)?;
        Ok(Self { models, all })
    }

    pub fn names(&self) -> Vec<String> {
        self.all.iter().map(|(model, cache)| cache.after(&self.models[*model].name())).collect()
    }

    /// There is one for each, and a last one for the noise floor. They are named for their models,
    /// so that a later comparison in the same folder can add, drop or reorder them.
    pub fn logs(&self, floor_seed: u32, folder: &Path) -> Vec<PathBuf> {
        let is_unsafe = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
        let stem = |name: &String| {
            name.replace(".gguf", "").replace(" with KV", "-kv").replace(is_unsafe, "-")
        };
        let named = self.names().iter().map(stem).collect_vec();
        let floor = format!("{}-seed-{floor_seed}", named[0]);
        let mut stems: Vec<String> = Vec::new();
        for mut stem in named.into_iter().chain([floor]) {
            while stems.iter().any(|taken| taken.eq_ignore_ascii_case(&stem)) {
                stem.push_str("-2");
            }
            stems.push(stem);
        }
        stems.iter().map(|stem| folder.join(format!("{stem}.jsonl"))).collect()
    }
}

/// A GGUF file of the user's is the reference itself, and is set beside the types that are smaller.
fn usual_types(store: &Store<'_>, name: &str, base: &str) -> Result<Vec<String>> {
    let (given, all) =
        (store.language_model(name)?, USUAL.iter().map(|quant| format!("{base}:{quant}")));
    if !given.is_users_file() {
        let named = (name != base).then(|| name.to_owned());
        return Ok(all.chain(named).unique_by(|name| name.to_lowercase()).collect());
    }
    let smaller = all
        .filter(|name| store.language_model(name).is_ok_and(|model| !model.is_users_file()))
        .filter(|name| !name.ends_with(USUAL[0]));
    Ok([name.to_owned()].into_iter().chain(smaller).collect())
}

fn use_importance(
    source: ImportanceSource,
    models: &mut [WantedLlm<'_>],
    measured: Option<&PlainText>,
) -> Result<()> {
    if let Some((measured, learnt)) = measured.zip(source.text()) {
        ensure_or!(
            Usage,
            measured.share_in(learnt) <= MOST_SHARED,
            "{} has much of {}, and a matrix flatters the text that it was computed from\n  \
             give --imatrix another text",
            learnt.name,
            measured.name
        );
    }
    let source = Arc::new(source);
    let used: Vec<bool> =
        models.iter_mut().map(|model| model.use_importance(&source)).try_collect()?;
    ensure_or!(
        Usage,
        used.contains(&true),
        "none of these files is made here at under 8 bits, so --imatrix would change nothing\n  leave it out"
    );
    Ok(())
}
