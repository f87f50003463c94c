//! From a binary to code that can be called, by way of the cache.

use std::sync::Arc;

use tokio::sync::OnceCell;
use toolcrib_core::{Digest, Result, ToolError};

use crate::binary::Binary;
use crate::compiler::{self, Effort};
use crate::link::Linked;
use crate::outline::Outline;
use crate::sandbox::{Sandbox, unblock};
use crate::{snapshot, system};

/// One version of a plugin's code.
#[derive(Clone)]
pub(crate) struct Component {
    pub outline: Arc<Outline>,
    binary: Binary,
    build: Arc<Build>,
}

/// What has been made of one sequence of bytes.
pub(crate) struct Build {
    digest: blake3::Hash,
    outline: OnceCell<Arc<Outline>>,
    /// With a warm cache this stays empty until the first call, so an unused plugin costs little.
    code: OnceCell<Arc<Linked>>,
}

impl Build {
    pub fn new(digest: blake3::Hash) -> Self {
        Self { digest, outline: OnceCell::new(), code: OnceCell::new() }
    }
}

impl Component {
    pub async fn load(sandbox: &Sandbox, binary: &Binary, pinned: Option<Digest>) -> Result<Self> {
        let (shared, file) = (sandbox.0.clone(), binary.clone());
        let (digest, cached) = unblock(move || {
            let digest = file.digest(pinned.as_ref())?;
            Ok((digest, shared.cache.as_ref().and_then(|cache| cache.outline(digest))))
        })
        .await?;

        let build = sandbox.build(digest);
        let outline = build.outline.get_or_try_init(async || match cached {
            Some(outline) => Ok(Arc::new(outline)),
            None => {
                let (outline, code) = compile(sandbox, binary, digest).await?;
                build.code.get_or_init(async || code).await;
                Ok(outline)
            }
        });
        let outline: Result<_> = outline.await.cloned();
        Ok(Self { outline: outline?, binary: binary.clone(), build })
    }

    pub fn ready_code(&self) -> Option<&Arc<Linked>> {
        self.build.code.get()
    }

    pub async fn code(&self, sandbox: &Sandbox) -> Result<&Arc<Linked>> {
        if let Some(code) = self.ready_code() {
            return Ok(code);
        }
        let (digest, shared) = (self.build.digest, sandbox.clone());
        let load = async || match unblock(move || from_cache(&shared, digest)).await? {
            Some(code) => Ok(code),
            None => compile(sandbox, &self.binary, digest).await.map(|(_, code)| code),
        };
        // Boxed, or every call's future would be as large as that of compiling.
        Box::pin(self.build.code.get_or_try_init(load)).await
    }

    pub fn is_same_code(&self, other: &Self) -> bool {
        self.build.digest == other.build.digest
    }
}

fn from_cache(sandbox: &Sandbox, digest: blake3::Hash) -> Result<Option<Arc<Linked>>> {
    let code = sandbox.0.cache.as_ref().and_then(|cache| cache.code(digest));
    code.map(|code| Linked::new(sandbox.linker()?, &code).map(Arc::new)).transpose()
}

async fn compile(sandbox: &Sandbox, binary: &Binary, digest: blake3::Hash) -> Result<(Arc<Outline>, Arc<Linked>)> {
    let turn = sandbox.0.compilations.acquire().await.map_err(ToolError::internal)?;
    let _thrift = system::Thrift::begin();
    let file = binary.clone();
    let mut bytes = unblock(move || file.read(digest)).await?;
    tracing::info!("compiling {binary}");
    if matches!(binary, Binary::Embedded { .. }) && snapshot::has_setup(&bytes) {
        bytes = snapshot::after_setup(sandbox, &bytes).await.map_err(|why| binary.fault(why))?;
    }
    let bytes = Arc::new(bytes);
    let compiled = compiler::compile(&sandbox.0.engine, sandbox.0.helper, bytes.clone(), Effort::Full).await;
    let code = compiled.and_then(|compiled| Linked::new(sandbox.linker()?, &compiled));
    let code = Arc::new(code.map_err(|why| binary.fault(why))?);
    drop(turn);

    let outline = Arc::new(Outline::discover(sandbox, &code, &bytes).await.map_err(|why| binary.fault(why))?);
    drop(bytes);

    let sandbox = sandbox.clone();
    unblock(move || {
        if let Some(Err(cause)) = sandbox.0.cache.as_ref().map(|cache| cache.store(digest, code.component(), &outline))
        {
            tracing::warn!("compiled code could not be cached, so the next start will compile it again: {cause}");
        }
        let code = from_cache(&sandbox, digest)?.unwrap_or(code);
        Ok((outline, code))
    })
    .await
}
