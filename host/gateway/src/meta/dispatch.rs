//! From a meta-tool's name to its answer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use toolcrib_core::{BackendKind, CallContext, ErrorCode, JsonObject, Refusal, Reply, SourceId};

use super::input::RUN_TOOL;
use super::parts::Parts;
use super::replacement::Replacement;
use super::tool::AnyMetaTool;
use super::{chain, describe, execute, find, run, skills, toolsets};
use crate::confirm::{Request, Response};
use crate::names::META_TOOLS;
use crate::panics::run_catching_panics;
use crate::recorder::Observers;

/// Every meta-tool, in the order of their names in [`META_TOOLS`].
const ALL: [&dyn AnyMetaTool; META_TOOLS.len()] = [
    &find::SearchTools,
    &find::ListTools,
    &find::ListNamespaces,
    &describe::DescribeTool,
    &describe::ListToolExamples,
    &run::RunTool,
    &chain::RunChain,
    &execute::ExecuteCode,
    &toolsets::ListToolsets,
    &toolsets::DescribeToolset,
    &skills::ListSkills,
    &skills::DescribeSkill,
    &skills::PlanSkill,
    &skills::RunSkill,
];

/// The meta-tools of one gateway.
pub(crate) struct MetaTools {
    parts: Arc<Parts>,
    /// Those that clients are shown, and can call.
    offered: Vec<&'static dyn AnyMetaTool>,
    /// An embedder's own code, by the name of the meta-tool that it answers for.
    replacements: BTreeMap<String, Replacement>,
    observers: Observers,
}

impl MetaTools {
    pub fn new(
        parts: Arc<Parts>,
        disabled: &BTreeSet<String>,
        replacements: BTreeMap<String, Replacement>,
        observers: Observers,
    ) -> Self {
        let offered = ALL.into_iter().filter(|tool| !disabled.contains(tool.name())).collect();
        Self { parts, offered, replacements, observers }
    }

    /// The meta-tool called `name`, whether or not it is offered.
    pub fn find(name: &str) -> Option<&'static dyn AnyMetaTool> {
        ALL.into_iter().find(|tool| tool.name() == name)
    }

    pub fn offered(&self) -> impl Iterator<Item = &'static dyn AnyMetaTool> {
        self.offered.iter().copied()
    }

    pub async fn call(
        &self,
        tool: &'static dyn AnyMetaTool,
        args: JsonObject,
        context: &CallContext,
    ) -> Result<Reply, Refusal> {
        // A script, chain or skill is recorded as the parent of its calls. `run_tool` is no more than the call that it makes.
        let has_own_record = tool.runs_tools() && tool.name() != RUN_TOOL && !self.observers.is_empty();
        if !has_own_record {
            return self.answer(tool, args, context).await.reply;
        }
        let recorder = match self.observers.begin(tool.name(), &args, context) {
            Ok(recorder) => recorder,
            Err(error) => return Ok(error.into()),
        };
        recorder.set_source(&source_of(tool));
        // Boxed, so that this function's future does not hold two copies of that one.
        let response = Box::pin(self.answer(tool, args.clone(), recorder.context())).await;

        if let Some(id) = response.approval_id {
            recorder.set_approval(id);
        }
        let error_code = match &response.reply {
            Ok(reply) => reply.error.as_ref().map(|error| error.code),
            Err(Refusal::InputRequired { .. }) => Some(ErrorCode::ConfirmationRequired),
            Err(_) => Some(ErrorCode::ValidationInput),
        };
        match recorder.end(error_code) {
            Ok(()) => response.reply,
            Err(error) => Ok(error.into()),
        }
    }

    /// Runs the meta-tool, under confirmation if it runs tools.
    async fn answer(&self, tool: &'static dyn AnyMetaTool, input: JsonObject, context: &CallContext) -> Response {
        let handler = |input, context| self.run_once(tool, input, context);
        let answer = async {
            if !tool.runs_tools() {
                return Response::from(handler(input, context.clone()).await);
            }
            let has_custom_handler = self.replacements.contains_key(tool.name());
            self.parts
                .confirmer
                .run(Request { meta_tool: tool.name(), input, has_custom_handler }, context, &handler)
                .await
        };
        match run_catching_panics(answer, context).await {
            Ok(response) => response,
            Err(error) => Response::from(Ok(Reply::from(error))),
        }
    }

    fn run_once(
        &self,
        tool: &'static dyn AnyMetaTool,
        input: JsonObject,
        context: CallContext,
    ) -> BoxFuture<'_, Result<Reply, Refusal>> {
        match self.replacements.get(tool.name()) {
            Some(replacement) => {
                let context = context.entering(source_of(tool), self.parts.toolbox.clone());
                async move { Ok(replacement.call(input, context).await) }.boxed()
            }
            None => async move { tool.call(&self.parts, input, &context).await }.boxed(),
        }
    }
}

fn source_of(tool: &dyn AnyMetaTool) -> SourceId {
    SourceId::new(BackendKind::Local, tool.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_names_has_each_meta_tool_in_its_place() {
        assert_eq!(ALL.map(|tool| tool.name()), META_TOOLS);
    }
}
