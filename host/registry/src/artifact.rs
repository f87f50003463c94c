//! A component in the standard layout of a Wasm OCI artifact.

/// The media types of a layer that holds the component. The first is the standard's, and is what is pushed. The others
/// are from before the standard, or wassette's.
pub(crate) const COMPONENT_TYPES: [&str; 4] = [
    "application/wasm",
    "application/vnd.wasm.content.layer.v1+wasm",
    "application/vnd.wasm.component.v1",
    "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm",
];
/// The media types of a layer that holds a policy. The first is what is pushed.
pub(crate) const POLICY_TYPES: [&str; 4] =
    ["application/vnd.wasm.policy.v1+yaml", "application/vnd.wassette.policy+yaml", "application/x-yaml", "text/yaml"];

/// A component, and what may come with it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Artifact {
    /// The component's bytes. Nothing has checked yet that it loads.
    pub component: Vec<u8>,
    /// A wassette policy, which asks for access and grants none.
    pub policy: Option<Vec<u8>>,
}
