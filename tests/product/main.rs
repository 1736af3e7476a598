//! The program and the library as users run them, on the real engines. One binary, to link once.

mod against;
mod ask;
mod broken_models;
mod calibrate;
mod compare;
mod conversion;
mod downloads;
mod eval;
mod golden;
mod library;
mod page;
mod probability;
mod recluster;
#[path = "../../src/reference_files.rs"]
mod reference_files;
mod report;
mod settings;
mod support;
