//! Quantizations that are made with an importance matrix. Such a one is named `TYPE+TAG`, where
//! the tag stands for the file that the matrix came from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use cleanse_base::digest;
use cleanse_base::error::ensure_or;
use cleanse_llama::TextReader;
use cleanse_llama::ggml::{GgufHeader, Importance, Quant};
use cleanse_method::text::plain::PlainText;

use super::shelf::LockedShelf;
use super::source::Source;
use super::{WantedLlm, gguf_name};

/// A matrix, or a text to compute one from.
pub struct ImportanceSource {
    tag: String,
    content: Content,
}

enum Content {
    Matrix(Importance),
    Text(PlainText),
}

impl ImportanceSource {
    pub fn read(path: &Path) -> Result<Self> {
        let (hash, content) = if Importance::is_in(path)? {
            (digest::of_file(path)?, Content::Matrix(Importance::read(path)?))
        } else {
            PlainText::read(path).map(|text| (text.sha256(), Content::Text(text)))?
        };
        Ok(Self { tag: hash[..8].to_uppercase(), content })
    }

    pub fn text(&self) -> Option<&PlainText> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }
}

/// Parts `Q4_K_M+1A2B3C4D` into its type and its tag.
pub(super) fn split(quant: &str) -> (&str, Option<&str>) {
    let is_tag = |tag: &str| tag.len() == 8 && tag.bytes().all(|byte| byte.is_ascii_hexdigit());
    let parts = quant.split_once('+').filter(|(_, tag)| is_tag(tag));
    parts.map_or((quant, None), |(kind, tag)| (kind, Some(tag)))
}

impl WantedLlm<'_> {
    /// Has it made with this matrix, if it is made here and its type can use one. Tells whether so.
    pub fn use_importance(&mut self, source: &Arc<ImportanceSource>) -> Result<bool> {
        let can_use = |quant: &&str| Quant::named(quant).is_ok_and(Quant::uses_importance);
        let Some(quant) = self.quant.as_deref().filter(can_use) else { return Ok(false) };
        if self.is_published(quant)? {
            return Ok(false);
        }
        (self.quant, self.importance) =
            (Some(format!("{quant}+{}", source.tag)), Some(Arc::clone(source)));
        self.borrowed = None;
        Ok(true)
    }

    /// Refuses, before any download, a file that cannot be made for want of a matrix.
    pub fn check_importance(&self) -> Result<()> {
        let Some(quant) = self.quant.as_deref().filter(|_| !self.path().exists()) else {
            return Ok(());
        };
        let lacks = match split(quant) {
            (_, Some(tag)) => self.importance.is_none() && !self.kept_matrix(tag).exists(),
            (kind, None) => {
                Quant::named(kind).is_ok_and(Quant::needs_importance) && !self.is_published(kind)?
            }
        };
        ensure_or!(
            Usage,
            !lacks,
            "{quant} cannot be made without an importance matrix\n  \
             give `cleanse compare` --imatrix, with such a matrix or a text to compute one from"
        );
        Ok(())
    }

    /// `model` is the file that will be quantized. The matrix is kept beside the model's files.
    pub(super) fn matrix(&self, model: &Path, locked: &LockedShelf) -> Result<Option<Importance>> {
        let Some(tag) = self.quant.as_deref().and_then(|quant| split(quant).1) else {
            return Ok(None);
        };
        let kept = self.kept_matrix(tag);
        if !kept.exists() {
            let source = self.importance.as_ref().context("the importance matrix has gone")?;
            let matrix = match &source.content {
                Content::Matrix(matrix) => matrix.check_fits(model).map(|()| matrix)?,
                Content::Text(text) => &self.compute_matrix(model, text)?,
            };
            locked.make(&kept, |draft| matrix.save(draft))?;
        }
        Importance::read(&kept).map(Some)
    }

    fn compute_matrix(&self, model: &Path, text: &PlainText) -> Result<Importance> {
        ensure_or!(
            Usage,
            GgufHeader::of_decoder(model)?.size("expert_count").unwrap_or(0) < 2,
            "cleanse cannot compute an importance matrix for a mixture of experts\n  \
             make one with llama-imatrix, and give --imatrix that"
        );
        tracing::info!("Computing an importance matrix from {}", text.name);
        let reader = TextReader::load(model, &self.store.settings.engine)?;
        let windows = reader.windows(&text.name, &text.text)?;
        reader.importance(&windows)
    }

    fn kept_matrix(&self, tag: &str) -> PathBuf {
        self.shelf.folder().join(format!("{tag}.imatrix"))
    }

    fn is_published(&self, quant: &str) -> Result<bool> {
        let Source::Hub(entry) = &self.source else { return Ok(false) };
        let files = self.store.files_of(&self.name(), entry)?;
        Ok(gguf_name::published(&files, quant, &entry.repo)?.is_some())
    }
}
