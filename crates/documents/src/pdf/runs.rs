//! Letters that follow each other on one line, with no wide gap. Lengths are in points, down from the top.

use pdf_extract::{Document, MediaBox, OutputDev, OutputError, Transform};

/// These are shares of the letters' size. A space is wider than the first, and a gap between columns than the second.
const GAPS: [f64; 2] = [0.12, 0.95];
/// A superscript lies no further from its line.
const SAME_LINE: f64 = 0.55;
const LIGATURES: [(char, &str); 5] =
    [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl")];

#[derive(Default)]
pub struct Page {
    pub height: f64,
    /// They stand in the order in which they are drawn, which is mostly that of reading.
    pub runs: Vec<Run>,
}

pub struct Run {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
}

#[derive(Default)]
struct Pages {
    all: Vec<Page>,
    top: f64,
    follows_space: bool,
}

pub fn of(document: &Document) -> Result<Vec<Page>, OutputError> {
    let mut pages = Pages::default();
    pdf_extract::output_doc(document, &mut pages).map(|()| pages.all)
}

impl OutputDev for Pages {
    fn begin_page(
        &mut self,
        _: u32,
        paper: &MediaBox,
        _: Option<(f64, f64, f64, f64)>,
    ) -> Result<(), OutputError> {
        self.top = paper.ury;
        self.all.push(Page { height: paper.ury - paper.lly, runs: Vec::new() });
        Ok(())
    }

    fn output_character(
        &mut self,
        at: &Transform,
        width: f64,
        _: f64,
        font_size: f64,
        letters: &str,
    ) -> Result<(), OutputError> {
        let Some(Page { runs, .. }) = self.all.last_mut() else { return Ok(()) };
        let size = (font_size * (at.m11 * at.m22 - at.m12 * at.m21).abs().sqrt()).abs();
        // Slanted text is a watermark. That of a page on its side is read as if it stood upright.
        let turn = at.m12.atan2(at.m11);
        if (2.0 * turn).sin().abs() > 0.3 {
            return Ok(());
        }
        let (sine, cosine) = (turn.sin().round(), turn.cos().round());
        let (left, baseline) =
            (at.m31 * cosine + at.m32 * sine, self.top * cosine - at.m32 * cosine + at.m31 * sine);
        let follows_space = std::mem::replace(&mut self.follows_space, letters.trim().is_empty());
        if self.follows_space {
            return Ok(());
        }
        let text = LIGATURES
            .iter()
            .find(|(one, _)| letters.starts_with(*one))
            .map_or(letters, |(_, several)| several);
        let goes_on = |run: &&mut Run| {
            let reach = size.max(run.size);
            (baseline - run.baseline).abs() < SAME_LINE * reach
                && (-reach..GAPS[1] * reach).contains(&(left - run.right))
        };
        match runs.last_mut().filter(goes_on) {
            Some(run) => {
                // A footnote's mark must not become a digit of the number before it.
                let is_raised = size < 0.85 * run.size
                    && run.baseline - baseline > 0.2 * size
                    && run.text.ends_with(char::is_numeric);
                if follows_space || is_raised || left - run.right > GAPS[0] * size {
                    run.text.push(' ');
                }
                run.text += text;
                run.right = left + width * size;
            }
            None => runs.push(Run {
                text: text.to_owned(),
                left,
                right: left + width * size,
                baseline,
                size,
            }),
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}
