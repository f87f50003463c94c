//! From a binary to code that can be called, by way of the cache.

use std::sync::Arc;

use toolcrib_core::{Digest, Result, ToolError};

use crate::artifacts::Artifacts;
use crate::binary::Binary;
use crate::blocking::run_blocking;
use crate::compiler::{self, Optimization};
use crate::discovery::discover_outline;
use crate::link::LinkedComponent;
use crate::outline::Outline;
use crate::runtime::WasmRuntime;
use crate::{snapshot, system};

/// One version of a plugin's code.
#[derive(Clone)]
pub(crate) struct Component {
    pub outline: Arc<Outline>,
    binary: Binary,
    artifacts: Arc<Artifacts>,
}

impl Component {
    /// Gets the outline of `binary`, which is compiled only if the cache does not have that.
    pub async fn load(runtime: &Arc<WasmRuntime>, binary: &Binary, pinned: Option<Digest>) -> Result<Self> {
        let (digest, cached_outline) = {
            let runtime = runtime.clone();
            let binary = binary.clone();
            run_blocking(move || {
                let digest = binary.digest(pinned.as_ref())?;
                Ok((digest, runtime.cache.as_ref().and_then(|cache| cache.outline(digest))))
            })
            .await?
        };
        let artifacts = runtime.artifacts(digest);
        let load_outline = || outline_from_cache_or_compiler(runtime, binary, &artifacts, cached_outline);
        let outline = artifacts.outline.get_or_try_init(load_outline).await?.clone();
        Ok(Self { outline, binary: binary.clone(), artifacts })
    }

    /// The code, if it needs no more loading.
    pub fn ready_code(&self) -> Option<&Arc<LinkedComponent>> {
        self.artifacts.code.get()
    }

    /// The code, which is loaded when it is first needed.
    pub async fn code(&self, runtime: &Arc<WasmRuntime>) -> Result<&Arc<LinkedComponent>> {
        if let Some(code) = self.ready_code() {
            return Ok(code);
        }
        let load_code = || code_from_cache_or_compiler(runtime, &self.binary, self.artifacts.digest);
        // The future is boxed, or every call's future would be as large as that of compiling.
        Box::pin(self.artifacts.code.get_or_try_init(load_code)).await
    }

    pub fn is_same_code(&self, other: &Self) -> bool {
        self.artifacts.digest == other.artifacts.digest
    }
}

/// Gives `cached_outline`, or else compiles `binary` and keeps its code in `artifacts`.
async fn outline_from_cache_or_compiler(
    runtime: &Arc<WasmRuntime>,
    binary: &Binary,
    artifacts: &Artifacts,
    cached_outline: Option<Outline>,
) -> Result<Arc<Outline>> {
    if let Some(outline) = cached_outline {
        return Ok(Arc::new(outline));
    }
    let (outline, code) = compile(runtime, binary, artifacts.digest).await?;
    artifacts.code.get_or_init(|| std::future::ready(code)).await;
    Ok(outline)
}

async fn code_from_cache_or_compiler(
    runtime: &Arc<WasmRuntime>,
    binary: &Binary,
    digest: blake3::Hash,
) -> Result<Arc<LinkedComponent>> {
    let shared_runtime = runtime.clone();
    if let Some(code) = run_blocking(move || cached_code(&shared_runtime, digest)).await? {
        return Ok(code);
    }
    let (_outline, code) = compile(runtime, binary, digest).await?;
    Ok(code)
}

fn cached_code(runtime: &WasmRuntime, digest: blake3::Hash) -> Result<Option<Arc<LinkedComponent>>> {
    let Some(cache) = &runtime.cache else { return Ok(None) };
    let Some(compiled) = cache.code(digest) else { return Ok(None) };
    Ok(Some(Arc::new(LinkedComponent::new(runtime.linker()?, &compiled)?)))
}

/// Compiles and links `binary`, works out its outline, and puts both in the cache.
async fn compile(
    runtime: &Arc<WasmRuntime>,
    binary: &Binary,
    digest: blake3::Hash,
) -> Result<(Arc<Outline>, Arc<LinkedComponent>)> {
    let compilation_permit = runtime.compilations.acquire().await.map_err(ToolError::internal)?;
    let _trim_heap = system::TrimOnDrop::begin();
    let binary_to_read = binary.clone();
    let mut bytes = run_blocking(move || binary_to_read.read(digest)).await?;
    tracing::info!("compiling {binary}");
    if matches!(binary, Binary::Embedded { .. }) && snapshot::has_setup(&bytes) {
        bytes = snapshot::take_after_setup(runtime, &bytes).await.map_err(|cause| binary.error(cause))?;
    }
    let bytes = Arc::new(bytes);
    let compiled = compiler::compile(&runtime.engine, runtime.helper, bytes.clone(), Optimization::Full).await;
    let linked = compiled.and_then(|compiled| LinkedComponent::new(runtime.linker()?, &compiled));
    let code = Arc::new(linked.map_err(|cause| binary.error(cause))?);
    drop(compilation_permit);

    let outline = Arc::new(discover_outline(runtime, &code, &bytes).await.map_err(|cause| binary.error(cause))?);
    drop(bytes);

    let runtime = runtime.clone();
    run_blocking(move || {
        if let Some(cache) = &runtime.cache
            && let Err(cause) = cache.store(digest, code.component(), &outline)
        {
            tracing::warn!("compiled code could not be cached, so the next start will compile it again: {cause}");
        }
        // Code that is mapped from the cache's file takes memory only as far as it is run.
        let code = cached_code(&runtime, digest)?.unwrap_or(code);
        Ok((outline, code))
    })
    .await
}
