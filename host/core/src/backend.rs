//! The traits that a source of tools implements.

use crate::{
    CallContext, CancellationToken, JsonObject, Output, ResourcesAndPrompts, Result, Skills, Tool, async_trait,
};

/// A fixed list of tools. Wrap a provider in [`Provided`] to use it as a [`Backend`].
#[async_trait]
pub trait ToolProvider: Send + Sync {
    /// Lists the provider's tools. The list must be the same every time.
    fn tools(&self) -> Result<Vec<Tool>>;

    /// Runs the tool called `name`. `args` have already passed the tool's input schema.
    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output>;

    /// Whether the provider's tools may call other tools. If this is `false`, a nested call that needs confirmation
    /// fails, and nobody is asked about it.
    fn calls_tools(&self) -> bool {
        false
    }
}

/// A source of tools that has a lifecycle: it loads, may be down, and is closed.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Loads the source if need be, and lists its tools as they are now.
    async fn list_tools(&self, cancel: &CancellationToken) -> Result<Vec<Tool>>;

    /// Does whatever a call should not be charged for, such as loading code or connecting. The
    /// call's clock starts when this returns.
    async fn prepare(&self, _cancel: &CancellationToken) -> Result<()> {
        Ok(())
    }

    /// Runs the tool called `name`. `args` have already passed the tool's input schema.
    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output>;

    /// Checks the source's health, and succeeds if calls can be expected to work. No call waits for this check.
    async fn health(&self, _cancel: &CancellationToken) -> Result<()> {
        Ok(())
    }

    /// Releases what dropping cannot, such as a child process. The catalogue calls this once the source has been
    /// replaced or removed and its last call has ended.
    async fn close(&self) {}

    /// A way to follow the backend's tool list, if the list can change while the backend is open.
    fn live_list(&self) -> Option<&dyn LiveList> {
        None
    }

    /// The backend's resources and prompts, if it can have any.
    #[doc(hidden)]
    fn resources_and_prompts(&self) -> Option<&dyn ResourcesAndPrompts> {
        None
    }

    /// The backend's skills, if it can have any.
    #[doc(hidden)]
    fn skills(&self) -> Option<&dyn Skills> {
        None
    }

    /// Whether the backend's tools may call other tools. If this is `false`, a nested call that needs confirmation
    /// fails, and nobody is asked about it.
    fn calls_tools(&self) -> bool {
        false
    }
}

/// The tool list of a [`Backend`] that keeps it up to date by itself.
#[async_trait]
pub trait LiveList: Send + Sync {
    /// The list's version number, which rises whenever [`Backend::list_tools`] would return something else.
    fn edition(&self) -> u64;

    /// Waits until the edition is no longer `known`.
    async fn changed(&self, known: u64);

    /// Starts reading the list again if it is stale. This is called when someone looks at the tools.
    fn revalidate(&self);

    /// Reads the list again if it may be wrong. This is called when someone names a tool that the list lacks.
    async fn confirm(&self);
}

/// Adapts a [`ToolProvider`] to the [`Backend`] trait.
#[derive(Debug)]
pub struct Provided<P>(pub P);

#[async_trait]
impl<P: ToolProvider> Backend for Provided<P> {
    async fn list_tools(&self, _cancel: &CancellationToken) -> Result<Vec<Tool>> {
        self.0.tools()
    }

    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        self.0.call(name, args, context).await
    }

    fn calls_tools(&self) -> bool {
        self.0.calls_tools()
    }
}
