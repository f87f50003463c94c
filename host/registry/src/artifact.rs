//! A component in the standard layout of a Wasm OCI artifact.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use toolcrib_core::text::clip;
use toolcrib_core::{Digest, Result, ToolError};
use wasmparser::{Parser, Payload};

use crate::Reference;
use crate::repository::Repository;
use crate::web::{MAX_COMPONENT, MAX_DOCUMENT, Meter, Web};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const MANIFESTS: [&str; 3] =
    [MANIFEST, "application/vnd.oci.image.index.v1+json", "application/vnd.docker.distribution.manifest.v2+json"];
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
/// The first of each is what is pushed. The others are from before the standard, or wassette's.
const COMPONENTS: [&str; 4] = [
    "application/wasm",
    "application/vnd.wasm.content.layer.v1+wasm",
    "application/vnd.wasm.component.v1",
    "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm",
];
const POLICIES: [&str; 4] =
    ["application/vnd.wasm.policy.v1+yaml", "application/vnd.wassette.policy+yaml", "application/x-yaml", "text/yaml"];

/// A component, and what may come with it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Artifact {
    /// Nothing has checked yet that it loads.
    pub component: Vec<u8>,
    /// A wassette policy. It only asks.
    pub policy: Option<Vec<u8>>,
}

/// A manifest, or an index of them.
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

impl Web {
    /// Fetches an artifact. Every part of it is checked against its digest.
    pub async fn pull(&self, reference: &Reference, meter: Meter<'_>) -> Result<Artifact> {
        let mut repository = Repository::open(self, reference, "pull").await?;
        let parse = |bytes: Vec<u8>| {
            serde_json::from_slice::<Manifest>(&bytes)
                .map_err(|why| ToolError::failed(format!("its manifest cannot be read: {why}")))
        };
        let mut manifest = parse(repository.manifest(&reference.version(), &MANIFESTS).await?)?;
        let is_wasm = |it: &&Descriptor| it.platform["architecture"] == "wasm";
        if let Some(chosen) = manifest.manifests.iter().find(is_wasm).or(manifest.manifests.first()) {
            manifest = parse(repository.manifest(&chosen.digest.to_string(), &MANIFESTS).await?)?;
        }

        let layers =
            |types: &'static [&str]| manifest.layers.iter().filter(|it| types.contains(&it.media_type.as_str()));
        let [component] = layers(&COMPONENTS).collect::<Vec<_>>()[..] else {
            let found: Vec<_> = manifest.layers.iter().map(|layer| layer.media_type.as_str()).collect();
            let found = clip(&found.join(", "), 300).into_owned();
            return Err(ToolError::failed(format!(
                "it is no component: expected one layer of the type application/wasm, and found [{found}]"
            )));
        };
        let mut artifact =
            Artifact { component: repository.blob(&component.digest, MAX_COMPONENT, meter).await?, policy: None };
        if !Parser::is_component(&artifact.component) {
            return Err(ToolError::failed(
                "it is no component, though its layer has the type of one; it may be a core module",
            ));
        }
        if let Some(policy) = layers(&POLICIES).next() {
            artifact.policy = Some(repository.blob(&policy.digest, MAX_DOCUMENT, &|_, _| {}).await?);
        }
        Ok(artifact)
    }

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
        let (imports, exports) = interfaces(&artifact.component)?;
        let mut blobs = vec![(COMPONENTS[0], Some(format!("{}.wasm", reference.name())), artifact.component)];
        blobs.extend(
            artifact.policy.map(|policy| (POLICIES[0], Some(format!("{}.policy.yaml", reference.name())), policy)),
        );
        let config = json!({
            "created": annotations["org.opencontainers.image.created"],
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": blobs.iter().map(|(_, _, bytes)| Digest::of(bytes)).collect::<Vec<_>>(),
            "component": {"exports": exports, "imports": imports},
        });
        blobs.push((CONFIG, None, config.to_string().into()));

        let (mut repository, mut descriptors) = (Repository::open(self, reference, "pull,push").await?, Vec::new());
        let (mut sent, total) = (0, blobs.iter().map(|(_, _, bytes)| bytes.len() as u64).sum());
        for (media_type, title, bytes) in blobs {
            let (digest, size) = (Digest::of(&bytes), bytes.len() as u64);
            meter(sent, Some(total));
            repository.put_blob(&digest, bytes.into()).await?;
            sent += size;
            let mut descriptor = json!({"mediaType": media_type, "digest": digest, "size": size});
            title
                .into_iter()
                .for_each(|title| descriptor["annotations"] = json!({"org.opencontainers.image.title": title}));
            descriptors.push(descriptor);
        }
        let config = descriptors.pop();
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": descriptors, "annotations": annotations});
        let manifest = Bytes::from(manifest.to_string());
        repository.put_manifest(&reference.version(), MANIFEST, manifest.clone()).await?;
        Ok(Reference { digest: Some(Digest::of(&manifest)), ..reference.clone() })
    }
}

/// The names that the outermost component imports and exports.
fn interfaces(component: &[u8]) -> Result<(Vec<String>, Vec<String>)> {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    let mut visit = |payload: wasmparser::Result<Payload<'_>>| -> wasmparser::Result<()> {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(all) if depth == 1 => {
                all.into_iter().try_for_each(|it| it.map(|it| imports.push(it.name.name.into())))?
            }
            Payload::ComponentExportSection(all) if depth == 1 => {
                all.into_iter().try_for_each(|it| it.map(|it| exports.push(it.name.name.into())))?
            }
            _ => {}
        }
        Ok(())
    };
    Parser::new(0)
        .parse_all(component)
        .try_for_each(&mut visit)
        .map_err(|why| ToolError::failed(format!("it is no component: {why}")))?;
    Ok((imports, exports))
}
