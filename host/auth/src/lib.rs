//! Who is calling: an [`Authenticator`](toolcrib_core::Authenticator) of API keys and JWTs.
//!
//! This crate owns jsonwebtoken. It reaches an issuer's keys through an [`Egress`](toolcrib_core::Egress),
//! and touches nothing else. It knows toolsets only by name.

mod api_key;
mod authenticator;
mod issuer;
mod key_set;
mod key_source;
mod token;

pub use self::api_key::ApiKey;
pub use self::authenticator::Auth;
pub use self::issuer::Issuer;
pub use self::token::JwtVerifier;
