//! Private-use characters stand in for users' text while a template is rendered, so that nothing
//! in that text is ever read as a placeholder or as markup.

use crate::traits::Piece;

const FIRST: u32 = 0x10_0000;

#[derive(Default)]
pub struct StandIns(Vec<Piece>);

impl StandIns {
    /// Gives the text to render in this piece's place.
    pub fn add(&mut self, piece: Piece) -> String {
        self.0.push(piece);
        character(self.0.len() - 1).to_string()
    }

    pub fn are_all_in(&self, rendered: &str) -> bool {
        (0..self.0.len()).all(|index| rendered.contains(character(index)))
    }

    /// Cuts the rendered text at the stand-ins, and puts the pieces back.
    pub fn pieces(&self, rendered: &str) -> Vec<Piece> {
        let piece_for = |letter: char| self.0.get(u32::from(letter).checked_sub(FIRST)? as usize);
        let is_stand_in = |letter| piece_for(letter).is_some();
        let cut = |part: &str| {
            let template = Piece::Template(part.trim_end_matches(is_stand_in).to_owned());
            std::iter::once(template).chain(part.chars().next_back().and_then(piece_for).cloned())
        };
        rendered.split_inclusive(is_stand_in).flat_map(cut).collect()
    }
}

fn character(index: usize) -> char {
    char::from_u32(FIRST + index as u32).unwrap_or(char::MAX)
}
