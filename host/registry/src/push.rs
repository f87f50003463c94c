//! Publishing an artifact in a registry.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Method};
use oci_client::annotations;
use oci_client::client::{Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use serde_json::{Value, json};
use toolcrib_core::{Digest, Result, ToolError};
use wasmparser::{Parser, Payload};

use crate::artifact::{Artifact, COMPONENT_TYPES, POLICY_TYPES};
use crate::reference::Reference;
use crate::repository::Repository;
use crate::web::{self, Message, Meter, Web};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";

/// The names that a component imports and exports.
#[derive(Default)]
struct Interfaces {
    imports: Vec<String>,
    exports: Vec<String>,
}

impl Web {
    /// Publishes an artifact, and gives the reference that names exactly that. `annotations` go on its manifest.
    pub async fn push(
        &self,
        reference: &Reference,
        artifact: Artifact,
        annotations: Value,
        meter: Meter<'_>,
    ) -> Result<Reference> {
        if reference.digest.is_some() {
            return Err(ToolError::failed("a digest comes of pushing; name a tag instead"));
        }
        let annotations: BTreeMap<String, String> = serde_json::from_value(annotations).map_err(ToolError::internal)?;
        let interfaces = read_interfaces(&artifact.component)
            .map_err(|cause| ToolError::failed(format!("it is no component: {cause}")))?;
        let layers = layers_of(artifact, reference.name());
        let config = config_of(&layers, interfaces, &annotations);
        let mut manifest = OciImageManifest::build(&layers, &config, Some(annotations));
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        let manifest = serde_json::to_vec(&manifest).map_err(ToolError::internal)?;
        let manifest_digest = Digest::of(&manifest);
        let mut blobs: Vec<Bytes> = layers.into_iter().map(|layer| layer.data).collect();
        blobs.push(config.data);

        let mut repository = Repository::open(self, reference, "pull,push").await?;
        let total = blobs.iter().map(|blob| blob.len() as u64).sum();
        let mut sent = 0;
        for blob in blobs {
            meter(sent, Some(total));
            sent += blob.len() as u64;
            upload_blob(&mut repository, blob).await?;
        }
        let url = repository.url_of(&format!("manifests/{}", reference.version()))?;
        repository.require_success_of(put(url, OCI_IMAGE_MEDIA_TYPE, manifest.into())).await?;
        Ok(Reference { digest: Some(manifest_digest), ..reference.clone() })
    }
}

/// Sends `blob`, unless the registry has it already.
async fn upload_blob(repository: &mut Repository<'_>, blob: Bytes) -> Result<()> {
    let digest = Digest::of(&blob);
    let look_up = Message::new(Method::HEAD, repository.url_of(&format!("blobs/{digest}"))?);
    if repository.send_signed_in(look_up).await?.status().is_success() {
        return Ok(());
    }
    let uploads_url = repository.url_of("blobs/uploads/")?;
    let mut begin = Message::new(Method::POST, uploads_url.clone());
    begin.headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
    let response = repository.require_success_of(begin).await?;
    let Some(mut url) = web::location(&response, &uploads_url) else {
        return Err(ToolError::failed("the registry did not say where to upload"));
    };
    url.query_pairs_mut().append_pair("digest", &digest.to_string());
    repository.require_success_of(put(url, "application/octet-stream", blob)).await?;
    Ok(())
}

fn put(url: url::Url, content_type: &'static str, body: Bytes) -> Message {
    let mut message = Message::new(Method::PUT, url);
    message.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    message.body = body;
    message
}

fn layers_of(artifact: Artifact, name: &str) -> Vec<ImageLayer> {
    let titled = |file_name| Some(BTreeMap::from([(annotations::ORG_OPENCONTAINERS_IMAGE_TITLE.into(), file_name)]));
    let mut layers =
        vec![ImageLayer::new(artifact.component, COMPONENT_TYPES[0].into(), titled(format!("{name}.wasm")))];
    if let Some(policy) = artifact.policy {
        layers.push(ImageLayer::new(policy, POLICY_TYPES[0].into(), titled(format!("{name}.policy.yaml"))));
    }
    layers
}

fn config_of(layers: &[ImageLayer], interfaces: Interfaces, annotations: &BTreeMap<String, String>) -> Config {
    let config = json!({
        "created": annotations.get(annotations::ORG_OPENCONTAINERS_IMAGE_CREATED),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": layers.iter().map(ImageLayer::sha256_digest).collect::<Vec<_>>(),
        "component": {"exports": interfaces.exports, "imports": interfaces.imports},
    });
    Config::new(config.to_string(), CONFIG_TYPE.into(), None)
}

/// The interfaces of the outermost component, and not those of the components and modules within it.
fn read_interfaces(component: &[u8]) -> wasmparser::Result<Interfaces> {
    let mut interfaces = Interfaces::default();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(imports) if depth == 1 => {
                for import in imports {
                    interfaces.imports.push(import?.name.name.into());
                }
            }
            Payload::ComponentExportSection(exports) if depth == 1 => {
                for export in exports {
                    interfaces.exports.push(export?.name.name.into());
                }
            }
            _ => {}
        }
    }
    Ok(interfaces)
}
