//! The program and the library as users run them, on the real engines. One binary, to link once.

mod added_scores;
mod against;
mod architectures;
mod ask;
mod broken_models;
mod calibrate;
mod compare;
mod conversations;
mod conversion;
mod data_files;
mod devices;
mod downloads;
mod eval;
mod golden;
mod instructions;
mod labels;
mod latex;
mod layout;
mod library;
mod ollama;
mod other_tools;
mod outputs;
mod page;
mod probability;
mod reasoning;
mod recluster;
#[path = "../../src/reference_files.rs"]
mod reference_files;
mod report;
mod runtime;
mod schemas;
mod settings;
mod shell;
mod steps;
mod support;
mod templates;
