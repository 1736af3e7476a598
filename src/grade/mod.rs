//! How close an answer is to another text. Pure functions.

mod porter;
pub mod rouge;
