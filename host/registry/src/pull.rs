//! Fetching an artifact from a registry.

use serde::Deserialize;
use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{Digest, Result, ToolError};
use wasmparser::Parser;

use crate::artifact::{Artifact, COMPONENT_TYPES, POLICY_TYPES};
use crate::reference::Reference;
use crate::repository::Repository;
use crate::web::{self, MAX_COMPONENT, MAX_DOCUMENT, Meter, NO_METER, Web};

const ACCEPTED_MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
                                  application/vnd.docker.distribution.manifest.v2+json";

/// A manifest, which has `layers`, or an index, which has `manifests`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    layers: Vec<Descriptor>,
    manifests: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: Digest,
    #[serde(default)]
    platform: Value,
}

impl Manifest {
    fn layers_of_type(&self, media_types: &[&str]) -> Vec<&Descriptor> {
        self.layers.iter().filter(|layer| media_types.contains(&layer.media_type.as_str())).collect()
    }
}

impl Web {
    /// Fetches an artifact. Every part of it is checked against its digest.
    pub async fn pull(&self, reference: &Reference, meter: Meter<'_>) -> Result<Artifact> {
        let mut repository = Repository::open(self, reference, "pull").await?;
        let mut manifest = fetch_manifest(&mut repository, &reference.version(), reference.digest.as_ref()).await?;
        let for_wasm = manifest.manifests.iter().find(|entry| entry.platform["architecture"] == "wasm");
        if let Some(entry) = for_wasm.or(manifest.manifests.first()) {
            manifest = fetch_manifest(&mut repository, &entry.digest.to_string(), Some(&entry.digest)).await?;
        }

        let [layer] = manifest.layers_of_type(&COMPONENT_TYPES)[..] else {
            let found: Vec<_> = manifest.layers.iter().map(|layer| layer.media_type.as_str()).collect();
            let found = clip(&found.join(", "), 300).into_owned();
            let message =
                format!("it is no component: expected one layer of the type application/wasm, and found [{found}]");
            return Err(ToolError::failed(message));
        };
        let component = fetch_blob(&mut repository, &layer.digest, MAX_COMPONENT, meter).await?;
        if !Parser::is_component(&component) {
            let message = "it is no component, though its layer has the type of one; it may be a core module";
            return Err(ToolError::failed(message));
        }
        let policy = match manifest.layers_of_type(&POLICY_TYPES).first() {
            Some(layer) => Some(fetch_blob(&mut repository, &layer.digest, MAX_DOCUMENT, NO_METER).await?),
            None => None,
        };
        Ok(Artifact { component, policy })
    }
}

/// The manifest under `version`, which is a tag or `digest`.
async fn fetch_manifest(repository: &mut Repository<'_>, version: &str, digest: Option<&Digest>) -> Result<Manifest> {
    let response = repository.get(&format!("manifests/{version}"), ACCEPTED_MANIFESTS).await?;
    let bytes = web::read_body(response, MAX_DOCUMENT, NO_METER).await?;
    if let Some(digest) = digest {
        check_digest(&bytes, digest)?;
    }
    serde_json::from_slice(&bytes).map_err(|cause| ToolError::failed(format!("its manifest cannot be read: {cause}")))
}

async fn fetch_blob(
    repository: &mut Repository<'_>,
    digest: &Digest,
    limit: usize,
    meter: Meter<'_>,
) -> Result<Vec<u8>> {
    let response = repository.get(&format!("blobs/{digest}"), "*/*").await?;
    let bytes = web::read_body(response, limit, meter).await?;
    check_digest(&bytes, digest)?;
    Ok(bytes)
}

fn check_digest(bytes: &[u8], expected: &Digest) -> Result<()> {
    let actual = Digest::of(bytes);
    if actual != *expected {
        let message = format!("the registry sent something with the digest {actual} in place of {expected}");
        return Err(ToolError::failed(message));
    }
    Ok(())
}
