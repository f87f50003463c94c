//! Publishing an artifact, with oci-client.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures_util::stream;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, annotations};
use serde_json::{Value, json};
use toolcrib_core::text::clip;
use toolcrib_core::{Digest, Result, ToolError};
use wasmparser::{Parser, Payload};

use crate::artifact::{Artifact, COMPONENT_TYPES, POLICY_TYPES};
use crate::reference::Reference;
use crate::repository::{Authorization, Repository};
use crate::web::{Meter, STALL_LIMIT, TRANSFER_LIMIT, Web};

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
        repository.sign_in_if_asked().await?;
        let upload = Upload::new(&repository, reference, self).await?;
        match tokio::time::timeout(TRANSFER_LIMIT, upload.send(blobs, manifest, meter)).await {
            Ok(Ok(())) => Ok(Reference { digest: Some(manifest_digest), ..reference.clone() }),
            Ok(Err(error)) => Err(describe_failure(error, &repository)),
            Err(_) => Err(ToolError::failed(format!("the upload took longer than {TRANSFER_LIMIT:?}"))),
        }
    }
}

/// oci-client, set up for one repository.
struct Upload {
    client: Client,
    target: oci_client::Reference,
}

impl Upload {
    async fn new(repository: &Repository<'_>, reference: &Reference, web: &Web) -> Result<Self> {
        // oci-client takes the process's provider of cryptography. An error only says that there is one already.
        #[expect(deprecated, reason = "ring is the provider that all of toolcrib's other TLS uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();

        // It reads the same proxy variables and the same system's certificates as all other requests do.
        let mut config = ClientConfig {
            protocol: if repository.base_url.scheme() == "http" { ClientProtocol::Http } else { ClientProtocol::Https },
            use_monolithic_push: true,
            connect_timeout: Some(STALL_LIMIT),
            user_agent: "toolcrib",
            ..ClientConfig::default()
        };
        if let Some(file) = &web.ca_file {
            let data =
                std::fs::read(file).map_err(|cause| ToolError::failed(format!("{}: {cause}", file.display())))?;
            config.extra_root_certificates.push(Certificate { encoding: CertificateEncoding::Pem, data });
        }
        if repository.is_on_loopback() {
            // No proxy is used for this machine. oci-client ignores the variables only if it is given a proxy of its own.
            config.http_proxy = Some(repository.base_url.to_string());
            config.no_proxy = repository.base_url.host_str().map(|host| host.trim_matches(['[', ']']).to_owned());
        }
        let client = Client::try_from(config).map_err(|error| describe_failure(error, repository))?;

        let target =
            oci_client::Reference::with_tag(reference.host().into(), reference.repository.clone(), reference.version());
        let auth = match &repository.authorization {
            Some(Authorization::Bearer(token)) => RegistryAuth::Bearer(token.expose().into()),
            Some(Authorization::Basic { user, password }) => {
                RegistryAuth::Basic(user.clone(), password.expose().into())
            }
            None => RegistryAuth::Anonymous,
        };
        client.store_auth_if_needed(target.resolve_registry(), &auth).await;
        Ok(Self { client, target })
    }

    /// Sends each blob that the registry lacks, and then the manifest.
    async fn send(&self, blobs: Vec<Bytes>, manifest: Vec<u8>, meter: Meter<'_>) -> Result<(), OciDistributionError> {
        let total = blobs.iter().map(|blob| blob.len() as u64).sum();
        let mut sent = 0;
        for blob in blobs {
            meter(sent, Some(total));
            let size = blob.len() as u64;
            let digest = Digest::of(&blob).to_string();
            // If the registry will not say, the upload gives the reason.
            if !self.client.blob_exists(&self.target, &digest).await.unwrap_or(false) {
                self.client.push_blob_stream(&self.target, stream::iter([Ok(blob)]), &digest, Some(size)).await?;
            }
            sent += size;
        }
        let content_type = http::HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
        self.client.push_manifest_raw(&self.target, manifest, content_type).await?;
        Ok(())
    }
}

/// oci-client's own messages quote URLs, whose queries may hold a secret.
fn describe_failure(error: OciDistributionError, repository: &Repository<'_>) -> ToolError {
    match error {
        OciDistributionError::ServerError { code, message, .. } => {
            let status = http::StatusCode::from_u16(code).unwrap_or(http::StatusCode::BAD_GATEWAY);
            repository.status_error(status, message.as_bytes())
        }
        OciDistributionError::RequestError(cause) => {
            ToolError::failed(format!("the upload was cut short ({}); try again", cause.without_url()))
        }
        other => ToolError::failed(format!("the upload failed: {}", clip(&other.to_string(), 300))),
    }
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
