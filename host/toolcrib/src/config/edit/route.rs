//! The way from the top of a file to a value.

#[derive(Debug, Clone)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl Step {
    pub(super) fn as_key(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(key),
            Self::Index(_) => None,
        }
    }
}
