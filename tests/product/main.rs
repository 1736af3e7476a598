//! The program and the library as users run them, on the real engines. One binary, to link once.

mod accuracy;
mod added_scores;
mod against;
mod any_question;
mod architectures;
mod ask;
mod broken_models;
mod calibrate;
mod check;
mod check_logs;
mod compare;
mod conversations;
mod conversion;
mod data_files;
mod devices;
mod divergence;
mod downloads;
mod eval;
mod gates;
mod golden;
mod grade;
mod instructions;
mod labels;
mod latex;

mod library;
mod ollama;
mod other_tools;
mod outputs;
mod page;
mod probability;
mod probes;
mod reasoning;
mod recluster;

mod report;
mod runtime;
mod schemas;
mod serve_assessments;
mod serve_clients;
mod serve_guards;
mod serve_load;
mod serve_protocol;
mod settings;
mod shell;
mod shortcuts;
mod steps;
mod support;
mod templates;
mod verdicts;

use cleanse_base::reference_files;
