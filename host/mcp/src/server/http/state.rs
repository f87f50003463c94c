//! What all the requests to one HTTP server share.

use std::sync::Arc;

use toolcrib_core::{Entrance, Service};

use super::body::BodyReader;
use super::failed_sign_ins::FailedSignIns;
use super::options::HttpOptions;
use super::sessions::Sessions;
use crate::server::shared::{Server, SessionMode};

pub(super) struct HttpState {
    pub server: Arc<Server>,
    pub options: HttpOptions,
    /// The authenticator, and the routes that are served beside MCP.
    pub entrance: Entrance,
    pub sessions: Sessions,
    pub failed_sign_ins: FailedSignIns,
    pub body_reader: BodyReader,
}

impl HttpState {
    pub fn new(service: Arc<dyn Service>, options: HttpOptions) -> Arc<Self> {
        let entrance = service.entrance();
        let session_mode = if options.stateless { SessionMode::Stateless } else { SessionMode::Stateful };
        Arc::new(Self {
            server: Server::new(service, options.toolset.clone(), session_mode),
            entrance,
            sessions: Sessions::new(options.max_sessions, options.session_timeout),
            failed_sign_ins: FailedSignIns::default(),
            body_reader: BodyReader::new(options.read_header_timeout),
            options,
        })
    }
}
