//! Checking a reply against its sources or supplied samples, which needs no language model.

use cleanse_base::error::Error;
use cleanse_method::assessment::Assessment;
use cleanse_method::long::reply::Reply;

use super::Detector;

/// Checks replies against their sources, or against samples that come with them. It loads only an
/// entailment model and the embedder, on the first call. A [`Detector`](crate::Detector) can do the same, and can
/// draw the samples itself.
///
/// ```no_run
/// use cleanse::{Detector, Reply};
///
/// let mut checker = Detector::builder().build_checker()?;
/// let reply = Reply::new("You have 60 days.").with_sources(["Return it within 30 days."]);
/// for sentence in checker.check(&reply)?.sentences() {
///     println!("{:?}: {}", sentence.support(), sentence.text());
/// }
/// # Ok::<(), cleanse::Error>(())
/// ```
#[derive(Debug)]
pub struct Checker(pub(super) Detector);

impl Checker {
    /// Judges each sentence, and gives the probability that none is wrong.
    ///
    /// # Errors
    ///
    /// If the reply is empty, is past a limit, or has neither sources nor samples, or if the
    /// entailment model cannot be fetched or fails.
    pub fn check(&mut self, reply: &Reply) -> Result<Assessment, Error> {
        self.0.check(reply)
    }
}
