//! Every built-in score, described once. To add a score, add an entry at the end of the list.

use serde::{Deserialize, Serialize};

use super::description::Description;
use super::description::Direction::{High, Low, LowLogarithm};
use super::description::Source::{AllPairs, Logprob, Passage, Reading, Samples, SelfCheck};
use super::{Similarity, agreement, likelihood, reading, spectral};

/// Makes the enum, the list of its variants and their descriptions from one list.
macro_rules! scores {
    ($($variant:ident: $title:literal, $direction:ident, $source:ident, $compute:expr;)+) => {
        /// A built-in score. Its name in JSON is that of its variant, in snake case.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum Score {
            $($variant,)+
        }

        impl Score {
            pub const ALL: [Self; [$(Self::$variant,)+].len()] = [$(Self::$variant,)+];

            pub(super) fn description(self) -> Description {
                match self {
                    $(Self::$variant => Description {
                        title: $title, direction: $direction, source: $source, compute: $compute,
                    },)+
                }
            }
        }
    };
}

// Each has its title, its confident end, what it is computed from, and how.
scores! {
    // These five are the paper's, in the order of its table.
    Perplexity: "Perplexity", LowLogarithm, Samples, likelihood::perplexity;
    LnEntropy: "LN-entropy", Low, Samples, likelihood::ln_entropy;
    Lexical: "Lexical", High, Samples, agreement::lexical;
    Cosine: "Cosine", High, Samples, agreement::cosine;
    Cleanse: "Cleanse", High, Samples, |e| Similarity::of(e)?.share_inside();

    AnswerCleanse: "Answer Cleanse", High, Samples, agreement::answer_cleanse;
    PairAgreement: "Pair agreement", High, Samples, agreement::pair_agreement;
    SemanticEntropy: "Semantic entropy", Low, Samples, agreement::semantic_entropy;
    WeightedSemanticEntropy: "Weighted entropy", Low, Samples, agreement::weighted_semantic_entropy;
    SequenceLogprob: "Log-probability", High, Logprob, |e| likelihood::sequence_logprob(&e.answer);
    TokenEntropy: "Token entropy", Low, Samples, |e| likelihood::token_entropy(&e.answer);
    Cocoa: "CoCoA", Low, Samples, agreement::cocoa;
    Eigenscore: "EigenScore", Low, Samples, spectral::eigenscore;
    Degree: "Degree", Low, AllPairs, spectral::degree;
    EigenvalueSum: "Eigenvalue sum", Low, AllPairs, spectral::eigenvalue_sum;
    Eccentricity: "Eccentricity", Low, AllPairs, spectral::eccentricity;
    PTrue: "P(True)", High, SelfCheck, |e| e.measurements.p_true;
    AnswerLength: "Answer length", Low, Samples, |e| likelihood::length(&e.answer);
    Quoted: "Quoted", High, Passage, |e| Some(e.measurements.grounding?.quoted);
    Relevance: "Relevance", High, Passage, |e| Some(e.measurements.grounding?.relevance);
    Agreement: "Agreement", High, Samples, agreement::share_agreeing;
    MeaningLogprob: "Meaning's log-probability", High, Logprob, agreement::meaning_logprob;
    LowestLogprob: "Lowest log-probability", High, Logprob, |e| likelihood::lowest(&e.answer);
    FirstLogprob: "First log-probability", High, Logprob, |e| likelihood::first(&e.answer);
    Echo: "Echo", Low, Samples, |e| e.measurements.echo;
    MissingWords: "Missing words", Low, Reading, |e| Some(reading::of(e)?.missing_words);
    MissingNames: "Missing names", Low, Reading, |e| Some(reading::of(e)?.missing_names);
    MissingNumbers: "Missing numbers", Low, Reading, |e| Some(reading::of(e)?.missing_numbers);
    Entailed: "Entailed", High, Reading, |e| Some(reading::of(e)?.entailment.into());
    Contradicted: "Contradicted", Low, Reading, |e| Some(reading::of(e)?.contradiction.into());
    ReaderOdds: "Reader's odds", High, Reading,
        |e| Some(reading::of(e)?.found.as_ref()?.log_odds.into());
    ReaderAgreement: "Reader's agreement", High, Reading, reading::reader_agreement;
    Probe: "Probe", High, Samples, |e| e.measurements.probe;
}
