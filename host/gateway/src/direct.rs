//! Direct tools: those that `tools/list` shows as tools of their own, beside the meta-tools.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcrib_core::json::{field, fields};
use toolcrib_core::{
    BackendKind, Call, CallContext, JsonObject, Outcome, Pattern, Refusal, Reply, Runner, Scope, ToolId, wrap,
};

use crate::catalog::{Catalog, Route, Snapshot, SourceStatus};
use crate::confirm::{Confirmer, Request};
use crate::meta::RUN_TOOL;
use crate::names::{self, Candidate};

pub(crate) struct DirectTools {
    /// A tool is direct if its ID fits one of these.
    patterns: Vec<Pattern>,
    catalog: Catalog,
    runner: Arc<dyn Runner>,
    confirmer: Arc<Confirmer>,
    /// The names that were worked out last.
    latest_names: Mutex<Arc<DirectNames>>,
}

/// The names under which clients know the direct tools of one snapshot.
#[derive(Default)]
pub(crate) struct DirectNames {
    snapshot_version: u64,
    /// Each name that is listed, and its tool's ID, in the order of the IDs.
    pub listed: Vec<(String, ToolId)>,
    /// The listed names, and each tool's name with a suffix, which goes on working once its collision has gone.
    callable: HashMap<String, ToolId>,
}

impl DirectTools {
    pub fn new(patterns: Vec<Pattern>, catalog: Catalog, runner: Arc<dyn Runner>, confirmer: Arc<Confirmer>) -> Self {
        Self { patterns, catalog, runner, confirmer, latest_names: Mutex::default() }
    }

    /// Whether `source` could have any direct tool.
    pub fn could_come_from(&self, source: &SourceStatus) -> bool {
        self.patterns.iter().any(|pattern| pattern.could_match_in(&source.namespace))
    }

    fn is_direct(&self, id: &ToolId) -> bool {
        self.patterns.iter().any(|pattern| pattern.allows(id.as_str()))
    }

    pub fn names(&self, snapshot: &Snapshot) -> Arc<DirectNames> {
        let mut latest = self.latest_names.lock();
        if latest.snapshot_version != snapshot.version && !self.patterns.is_empty() {
            *latest = Arc::new(self.assign_names(snapshot));
        }
        latest.clone()
    }

    fn assign_names(&self, snapshot: &Snapshot) -> DirectNames {
        let all_tools = Scope::everything();
        let routes: Vec<_> = snapshot.tools(&all_tools, |_| true).filter(|route| self.is_direct(&route.id)).collect();
        let candidates: Vec<_> = routes.iter().map(|route| candidate(route)).collect();

        let mut direct = DirectNames { snapshot_version: snapshot.version, ..DirectNames::default() };
        for (candidate, route) in candidates.iter().zip(&routes) {
            direct.callable.insert(candidate.fallback_name(), route.id.clone());
        }
        for (name, route) in names::assign(&candidates).into_iter().zip(&routes) {
            direct.callable.insert(name.clone(), route.id.clone());
            direct.listed.push((name, route.id.clone()));
        }
        direct
    }

    /// The tool that is shown as `name`. This waits only for the sources that could have it.
    pub async fn find(&self, name: &str, context: &CallContext) -> Option<Arc<Route>> {
        let could_have_it = |source: &SourceStatus| {
            self.could_come_from(source) && names::could_be_from(name, &source.namespace, source.prefix)
        };
        let mut changes = self.catalog.changes();
        loop {
            let snapshot = self.catalog.snapshot();
            if let Some(id) = self.names(&snapshot).callable.get(name) {
                return snapshot.routes(id.as_str(), context.scope()).next().cloned();
            }
            if !snapshot.sources.iter().any(|source| source.is_pending() && could_have_it(source)) {
                return None;
            }
            self.catalog.start(could_have_it);
            changes.changed().await.ok()?;
        }
    }

    /// The ID that `name` stands for. For a name that no tool has, this is the ID that it would stand for, if that is
    /// direct. The pipeline then finds a tool that is newer than its list, or says why its source is down.
    pub async fn id_of(&self, name: &str, context: &CallContext) -> Option<ToolId> {
        if let Some(route) = self.find(name, context).await {
            return Some(route.id.clone());
        }
        for source in self.catalog.snapshot().sources.iter().filter(|source| source.prefix) {
            let prefix = names::sanitize(&format!("{}__", source.namespace));
            if let Some(tool_name) = name.strip_prefix(&prefix) {
                let id = ToolId::new(&source.namespace, tool_name);
                if self.is_direct(&id) {
                    return Some(id);
                }
            }
        }
        None
    }

    /// Calls the tool `id`, and gives its MCP result.
    pub async fn call(&self, id: &ToolId, args: JsonObject, context: &CallContext) -> Result<JsonObject, Refusal> {
        let handler = |mut input: JsonObject, context| {
            let call = Call::new(id.as_str(), fields(input.swap_remove("args").unwrap_or_default()));
            let run = async move {
                match self.runner.run(call, &context).await {
                    Ok(outcome) => Ok(Reply::from(mcp_result(outcome))),
                    Err(error) => Ok(Reply::from(error)),
                }
            };
            run.boxed()
        };
        let input = JsonObject::from_iter([("tool_id".into(), id.as_str().into()), ("args".into(), args.into())]);
        let request = Request { meta_tool: RUN_TOOL, input, has_custom_handler: false };
        let reply = self.confirmer.run(request, context, &handler).await.reply?;
        match reply.error {
            Some(error) => Err(Refusal::Failed(error)),
            None => Ok(reply.structured),
        }
    }
}

fn candidate(route: &Route) -> Candidate<'_> {
    let options = &route.source().options;
    Candidate { namespace: &options.namespace, name: route.tool.name(), prefix: options.prefix }
}

/// An upstream's result passes as it is. Another tool's data is wrapped in an object, if it is not one.
fn mcp_result(outcome: Outcome) -> JsonObject {
    let mut result = outcome.output.into_mcp();
    if outcome.source.kind != BackendKind::Mcp {
        wrap::result(&mut result);
    }
    result
}

/// The tool's definition under `name`. A strict client refuses a whole list for one flaw, so fields of the wrong type
/// are left out here. What a schema says is left as it is.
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
    let input_schema = strict_input_schema(fields(field(&definition, "inputSchema").clone()));
    definition.insert("inputSchema".into(), input_schema.into());
    if route.source().id.kind != BackendKind::Mcp {
        wrap::definition(&mut definition);
    }
    definition
}

/// `schema` as MCP's own schema demands it: of the type `object`, with an object for each property.
fn strict_input_schema(mut schema: JsonObject) -> JsonObject {
    schema.insert("type".into(), "object".into());
    schema.retain(|key, value| match key.as_str() {
        "properties" => value.is_object(),
        "required" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
        _ => true,
    });
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut() {
            match property {
                Value::Object(_) => {}
                Value::Bool(false) => *property = json!({"not": {}}),
                _ => *property = json!({}),
            }
        }
    }
    schema
}
