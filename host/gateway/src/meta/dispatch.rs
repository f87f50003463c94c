//! From a meta-tool's name to its answer.

use futures_util::FutureExt;
use toolcrib_core::{BackendKind, CallContext, ErrorCode, JsonObject, Refusal, Reply, SourceId, ToolError};

use super::AnyMetaTool;
use crate::confirm::Request;
use crate::gateway::guarded;
use crate::{Gateway, meta};

impl Gateway {
    /// Calls a meta-tool, and gives its answer as data. What is switched off for clients works here too.
    pub async fn call_meta_tool(&self, name: &str, args: JsonObject, context: &CallContext) -> Result<Reply, Refusal> {
        let tool =
            meta::ALL.into_iter().find(|tool| tool.name() == name).ok_or_else(|| self.unknown_tool(name, context))?;
        // A script, chain or skill is the parent of its calls. run_tool is no more than the call that it makes.
        if self.observers.is_empty() || !tool.runs_tools() || name == meta::RUN_TOOL {
            return self.answer(tool, args, context).await;
        }
        let witness = match self.observers.begin(name, &args, context) {
            Ok(witness) => witness,
            Err(error) => return Ok(error.into()),
        };
        witness.note(|record| record.source = Some(SourceId::new(BackendKind::Local, name)));
        let reply = Box::pin(self.answer(tool, args.clone(), &witness.context)).await;
        let recorded = match &reply {
            Ok(reply) => witness.end(reply.error.as_ref()),
            Err(Refusal::InputRequired { state, .. }) => {
                witness.note(|record| record.approval = Some(state.clone()));
                witness.end(Some(&ToolError::new(ErrorCode::ConfirmationRequired, "")))
            }
            Err(refusal) => witness.end(Some(&meta::invalid(refusal.to_string()))),
        };
        recorded.map_or_else(|error| Ok(error.into()), |()| reply)
    }

    async fn answer(
        &self,
        tool: &'static dyn AnyMetaTool,
        args: JsonObject,
        context: &CallContext,
    ) -> Result<Reply, Refusal> {
        let run = |input, context: CallContext| match self.replacements.get(tool.name()) {
            Some(own) => {
                let source = SourceId::new(BackendKind::Local, tool.name());
                own.call(input, context.entering(source, self.toolbox.clone())).map(Ok).boxed()
            }
            None => async move { tool.call(self, input, &context).await }.boxed(),
        };
        let call = match tool.runs_tools() {
            true => self.attend(Request { meta_tool: tool.name(), input: args }, context, &run).left_future(),
            false => run(args, context.clone()).right_future(),
        };
        guarded(call, context).await.unwrap_or_else(|error| Ok(error.into()))
    }
}
