//! A reply that another server has written.

/// The routes of OpenAI's protocol that give a reply.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    Chat,
    Completions,
    Responses,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Relayed {
    pub route: Route,
    /// The body that was sent for it.
    pub request: String,
    pub reply: String,
    pub is_cut_off: bool,
}

impl Relayed {
    pub const UNSAMPLED: &str =
        "there are neither samples nor sources; --samples or `cleanse.samples` draws some";
}

impl Route {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Completions, Self::Responses];

    /// It follows the base URL.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Completions => "/completions",
            Self::Responses => "/responses",
        }
    }
}
