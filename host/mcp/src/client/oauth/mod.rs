//! OAuth for remote servers. rmcp does the discovery, registration and exchanges. This module keeps the tokens, and
//! leads a person's browser to the authorization server and back.

mod callback;
mod discovery;
mod login;
mod sign_in;
mod tokens;

pub use self::login::Login;
pub(super) use self::tokens::Tokens;
