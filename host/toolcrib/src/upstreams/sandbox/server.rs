//! What all the processes that are started for one upstream have in common.

use std::sync::Arc;

use toolcrib_egress::Network;

use super::folders::ServerFolders;
use super::refusals::RefusalLog;
use crate::upstreams::access::ServerAccess;

pub struct SandboxedServer {
    pub name: String,
    pub access: ServerAccess,
    pub folders: ServerFolders,
    pub network: Arc<Network>,
    pub refusals: Arc<RefusalLog>,
}
