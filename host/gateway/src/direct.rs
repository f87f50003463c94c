//! Direct tools: those that `tools/list` shows as tools of their own.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcrib_core::json::{field, fields};
use toolcrib_core::{
    BackendKind, Call, CallContext, JsonObject, Outcome, Pattern, Refusal, Reply, Result, Scope, ToolId, wrap,
};

use crate::catalog::{Route, Snapshot};
use crate::confirm::Request;
use crate::meta::RUN_TOOL;
use crate::names::{self, Candidate};
use crate::{Gateway, SourceStatus};

pub(crate) struct Direct {
    patterns: Vec<Pattern>,
    /// For the snapshot of that version.
    latest: Mutex<(u64, Arc<Names>)>,
}

#[derive(Default)]
pub(crate) struct Names {
    /// By ID.
    pub shown: Vec<(String, ToolId)>,
    /// A name with a suffix goes on working once its collision has gone.
    known: HashMap<String, ToolId>,
}

impl Direct {
    pub fn new(patterns: Vec<Pattern>) -> Self {
        Self { patterns, latest: Mutex::default() }
    }

    /// Whether `source` could have any.
    pub fn concerns(&self, source: &SourceStatus) -> bool {
        self.patterns.iter().any(|pattern| pattern.could_match_in(&source.namespace))
    }

    pub fn names(&self, snapshot: &Snapshot) -> Arc<Names> {
        let mut latest = self.latest.lock();
        if latest.0 != snapshot.version && !self.patterns.is_empty() {
            let everything = Scope::default();
            let is_direct = |route: &&Arc<Route>| self.patterns.iter().any(|pattern| pattern.allows(route.id.as_str()));
            let routes: Vec<_> = snapshot.tools(&everything, |_| true).filter(is_direct).collect();
            let candidates: Vec<_> = routes.iter().map(|route| candidate(route)).collect();
            let ids = || routes.iter().map(|route| route.id.clone());
            let shown: Vec<_> = names::assign(&candidates).into_iter().zip(ids()).collect();
            let known = candidates.iter().map(Candidate::suffixed).zip(ids()).chain(shown.iter().cloned()).collect();
            *latest = (snapshot.version, Arc::new(Names { shown, known }));
        }
        latest.1.clone()
    }
}

fn candidate(route: &Route) -> Candidate<'_> {
    let options = &route.source().options;
    Candidate { namespace: &options.namespace, name: route.tool.name(), prefix: options.prefix }
}

impl Gateway {
    /// The tool that is shown as `name`. It waits only for sources that could have it.
    pub(crate) async fn find_direct(&self, name: &str, context: &CallContext) -> Option<Arc<Route>> {
        let could_have_it =
            |it: &SourceStatus| self.direct.concerns(it) && names::could_be_from(name, &it.namespace, it.prefix);
        let mut changes = self.catalog.changes();
        loop {
            let snapshot = self.catalog.snapshot();
            if let Some(id) = self.direct.names(&snapshot).known.get(name) {
                return snapshot.routes(id.as_str(), context.scope()).next().cloned();
            }
            snapshot.sources.iter().find(|source| source.is_pending() && could_have_it(source))?;
            self.catalog.start(could_have_it);
            changes.changed().await.ok()?;
        }
    }

    /// For a name that no tool has: the ID that it would stand for, if that is direct. The pipeline
    /// then finds a tool that is newer than its list, or says why its source is down.
    pub(crate) fn guess_direct(&self, name: &str) -> Option<ToolId> {
        let snapshot = self.catalog.snapshot();
        let id = |it: &SourceStatus| {
            Some(ToolId::new(&it.namespace, name.strip_prefix(&names::plain(&format!("{}__", it.namespace)))?))
        };
        let mut ids = snapshot.sources.iter().filter(|source| source.prefix).filter_map(id);
        ids.find(|id| self.direct.patterns.iter().any(|pattern| pattern.allows(id.as_str())))
    }

    pub(crate) async fn call_direct(
        &self,
        id: &ToolId,
        args: JsonObject,
        context: &CallContext,
    ) -> Result<JsonObject, Refusal> {
        let run = |mut input: JsonObject, context| {
            let call = Call::new(id.as_str(), fields(input.swap_remove("args").unwrap_or_default()));
            async move { Ok(self.runner.run(call, &context).await.map_or_else(Reply::from, |it| as_it_is(it).into())) }
                .boxed()
        };
        let input = JsonObject::from_iter([("tool_id".into(), id.as_str().into()), ("args".into(), args.into())]);
        let Reply { structured, error, .. } =
            self.attend(Request { meta_tool: RUN_TOOL, input }, context, &run).await?;
        error.map_or(Ok(structured), |error| Err(error.into()))
    }
}

/// The MCP result of a direct tool.
fn as_it_is(Outcome { output, source, .. }: Outcome) -> JsonObject {
    let mut result = output.into_mcp();
    if source.kind != BackendKind::Mcp {
        wrap::result(&mut result);
    }
    result
}

/// The tool's definition under `name`. A strict client refuses a whole list for one flaw, so the
/// outline of a definition is put right here. What a schema says is left as it is.
pub(crate) fn definition(route: &Route, name: &str) -> JsonObject {
    let mut definition = route.tool.definition();
    definition.insert("name".into(), name.into());
    definition.retain(|key, value| match key.as_str() {
        "title" | "description" => value.is_string(),
        "annotations" | "outputSchema" | "_meta" => value.is_object(),
        "icons" => value.is_array(),
        _ => true,
    });
    if let Some(Value::Object(hints)) = definition.get_mut("annotations") {
        hints.retain(|key, value| if key.ends_with("Hint") { value.is_boolean() } else { !value.is_null() });
    }

    let mut schema = fields(field(&definition, "inputSchema").clone());
    schema.insert("type".into(), "object".into());
    schema.retain(|key, value| match key.as_str() {
        "properties" => value.is_object(),
        "required" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
        _ => true,
    });
    for property in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut())
    {
        if !property.is_object() {
            *property = if *property == false { json!({"not": {}}) } else { json!({}) };
        }
    }
    definition.insert("inputSchema".into(), schema.into());
    if route.source().id.kind != BackendKind::Mcp {
        wrap::definition(&mut definition);
    }
    definition
}
