//! What a binding to another language calls: the lines of `ask --jsonl` and `check --jsonl`, one at a time.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use cleanse_base::error::{ErrorKind, ensure_or};
use cleanse_base::settings::Settings;
use cleanse_method::assessment::{Assessment, Code};
use cleanse_method::case::{Case, Leeway};
use cleanse_method::question::Question;
use cleanse_method::sources::library::{Document, Library};

use crate::detector::loading::settle_language;
use crate::evaluation::checking::Marked;
use crate::evaluation::request_line;
use crate::{Detector, DetectorBuilder, Event};

/// Each model is loaded when it is first needed.
pub struct Session {
    builder: DetectorBuilder,
    settings: Settings,
    detector: Detector,
    may_write: bool,
}

#[derive(Clone, Copy)]
pub enum Route {
    Ask,
    AskLong,
    Check,
}

pub enum Source {
    Text(String),
    Path(PathBuf),
}

impl Session {
    pub fn new(builder: DetectorBuilder, may_write: bool) -> Result<Self> {
        let mut settings = builder.layers.load()?;
        settle_language(&mut settings, None, &[])?;
        let detector = Detector::without_writer(builder.home.clone(), &settings)?;
        Ok(Self { builder, settings, detector, may_write })
    }

    pub fn load_writer(&mut self) -> Result<()> {
        if self.may_write && !self.detector.has_writer() {
            self.detector =
                Detector::open(self.builder.home.clone(), &self.settings, self.builder.vectors)?;
        }
        Ok(())
    }

    pub fn assess(
        &mut self,
        route: Route,
        line: &str,
        library: Option<&Library>,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Assessment> {
        let case = self.read(route, line, library).map_err(as_bad_input)?;
        if case.needs_writer() {
            self.load_writer()?;
        }
        let ticket = self.detector.submit_case(case).map_err(crate::Error::into_cause)?;
        while is_wanted() {
            for event in self.detector.step() {
                let Event::Done(_, outcome) = event else { continue };
                let mut assessment = *outcome.map_err(crate::Error::into_cause)?;
                request_line::unknown_keys(line)
                    .into_iter()
                    .for_each(|text| assessment.warn(Code::UnknownKey, text));
                return Ok(assessment);
            }
        }
        self.detector.cancel(ticket);
        bail!("it was stopped")
    }

    fn read(&mut self, route: Route, line: &str, library: Option<&Library>) -> Result<Case> {
        let mut question = Question::default();
        if let Route::Check = route {
            return Ok(Marked::read(line, library, &mut question, &mut self.detector)?.case);
        }
        request_line::read(line, &mut question)?;
        let question = question.with_library(library);
        question.check()?;
        let case = if let Route::AskLong = route {
            Case::long(question)
        } else {
            Case::any(question, self.settings.sampling, Leeway::Form)
        };
        case.check().map(|()| case)
    }
}

/// The documents stand in the order of the sources.
pub fn library(sources: Vec<Source>) -> Result<Library> {
    let mut documents = Vec::new();
    for source in sources {
        match source {
            Source::Text(text) => {
                ensure_or!(
                    BadInput,
                    !Path::new(&text).is_file(),
                    "a string is the source's text itself, and {text} is a file\n  to read it, give it as a path"
                );
                documents.push(Document::new(text, Vec::new()));
            }
            Source::Path(path) => {
                let read =
                    cleanse_documents::read(&[path], &[], cleanse_store::index_folder().as_deref());
                documents.extend(read.map_err(|error| ErrorKind::Io.error(format!("{error:#}")))?);
            }
        }
    }
    Ok(Library::new(documents))
}

fn as_bad_input(error: anyhow::Error) -> anyhow::Error {
    if ErrorKind::of(&error) == ErrorKind::Model {
        ErrorKind::BadInput.error(format!("{error:#}"))
    } else {
        error
    }
}
