//! Every built-in score, described once. To add a score, add an entry at the end of the list.

use serde::{Deserialize, Serialize};

use super::description::Direction::{High, Low, LowLogarithm};
use super::description::{Description, Source};
use super::{Similarity, agreement, likelihood, reading, spectral};

/// Makes the enum, the list of its variants and their descriptions from one list.
macro_rules! scores {
    ($($variant:ident => $description:expr,)+) => {
        /// A built-in score. Its name in JSON is that of its variant, in snake case.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Score {
            $($variant,)+
        }

        impl Score {
            pub const ALL: [Self; [$(Self::$variant,)+].len()] = [$(Self::$variant,)+];

            pub(super) fn description(self) -> Description {
                match self {
                    $(Self::$variant => $description,)+
                }
            }
        }
    };
}

scores! {
    // These five are the paper's, in the order of its table.
    Perplexity => Description::new("Perplexity", LowLogarithm, likelihood::perplexity),
    LnEntropy => Description::new("LN-entropy", Low, likelihood::ln_entropy),
    Lexical => Description::new("Lexical", High, agreement::lexical),
    Cosine => Description::new("Cosine", High, agreement::cosine),
    Cleanse => Description::new("Cleanse", High, |e| Similarity::of(e)?.share_inside()),

    AnswerCleanse => Description::new("Answer Cleanse", High, agreement::answer_cleanse),
    PairAgreement => Description::new("Pair agreement", High, agreement::pair_agreement),
    SemanticEntropy => Description::new("Semantic entropy", Low, agreement::semantic_entropy),
    WeightedSemanticEntropy =>
        Description::new("Weighted entropy", Low, agreement::weighted_semantic_entropy),
    SequenceLogprob =>
        Description::new("Log-probability", High, |e| likelihood::sequence_logprob(&e.answer))
            .fitted_as_log_odds(),
    TokenEntropy =>
        Description::new("Token entropy", Low, |e| likelihood::token_entropy(&e.answer)),
    Cocoa => Description::new("CoCoA", Low, agreement::cocoa),
    Eigenscore => Description::new("EigenScore", Low, spectral::eigenscore),
    Degree => Description::new("Degree", Low, spectral::degree).needing(Source::AllPairs),
    EigenvalueSum =>
        Description::new("Eigenvalue sum", Low, spectral::eigenvalue_sum).needing(Source::AllPairs),
    Eccentricity =>
        Description::new("Eccentricity", Low, spectral::eccentricity).needing(Source::AllPairs),
    PTrue =>
        Description::new("P(True)", High, |e| e.measurements.p_true).needing(Source::SelfCheck),
    AnswerLength => Description::new("Answer length", Low, |e| likelihood::length(&e.answer)),
    Quoted =>
        Description::new("Quoted", High, |e| Some(e.measurements.grounding?.quoted))
            .needing(Source::Passage),
    Relevance =>
        Description::new("Relevance", High, |e| Some(e.measurements.grounding?.relevance))
            .needing(Source::Passage),
    Agreement => Description::new("Agreement", High, agreement::share_agreeing),
    MeaningLogprob =>
        Description::new("Meaning's log-probability", High, agreement::meaning_logprob)
            .fitted_as_log_odds(),
    LowestLogprob =>
        Description::new("Lowest log-probability", High, |e| likelihood::lowest(&e.answer))
            .fitted_as_log_odds(),
    FirstLogprob =>
        Description::new("First log-probability", High, |e| likelihood::first(&e.answer))
            .fitted_as_log_odds(),
    Echo => Description::new("Echo", Low, |e| e.measurements.echo),
    MissingWords =>
        Description::new("Missing words", Low, |e| Some(reading::of(e)?.missing_words))
            .needing(Source::Reading),
    MissingNames =>
        Description::new("Missing names", Low, |e| Some(reading::of(e)?.missing_names))
            .needing(Source::Reading),
    MissingNumbers =>
        Description::new("Missing numbers", Low, |e| Some(reading::of(e)?.missing_numbers))
            .needing(Source::Reading),
    Entailed =>
        Description::new("Entailed", High, |e| Some(reading::of(e)?.entailment.into()))
            .needing(Source::Reading),
    Contradicted =>
        Description::new("Contradicted", Low, |e| Some(reading::of(e)?.contradiction.into()))
            .needing(Source::Reading),
    ReaderOdds =>
        Description::new("Reader's odds", High, |e| Some(reading::of(e)?.found.as_ref()?.log_odds.into()))
            .needing(Source::Reading),
    ReaderAgreement =>
        Description::new("Reader's agreement", High, reading::reader_agreement)
            .needing(Source::Reading),
}
