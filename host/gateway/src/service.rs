//! The gateway as a transport sees it.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use toolcrib_core::json::{fields, text};
use toolcrib_core::text::{clip, nearest};
use toolcrib_core::{
    CallContext, Entrance, ErrorCode, Inquiry, JsonObject, ListKind, Listed, Notice, Refusal, Reply, Service,
    ServiceInfo, Subject, Subscription, Tool, async_trait,
};

use crate::gateway::guarded;
use crate::page::Page;
use crate::{Gateway, direct};

/// How many definitions go on one page. Some clients never ask for a second.
const PAGE_SIZE: usize = 200;

#[async_trait]
impl Service for Gateway {
    fn info(&self, context: &CallContext) -> ServiceInfo {
        let mut info = ServiceInfo::default();
        (info.name, info.version, info.announces_tools) =
            (self.name.clone(), self.version.clone(), self.announces_tools);
        if !self.meta_tools.is_empty() {
            let mut lines =
                vec!["This server holds a catalogue of tools, each with an ID like `namespace:name`.".into()];
            lines.extend(self.meta_tools.iter().filter_map(|tool| tool.advice()).map(String::from));
            if self.meta_tool("list_skills").is_some() && !self.policy.load().skills.is_empty() {
                lines.push("There are skills for some tasks; list_skills has them.".into());
            }
            lines.push(self.name_namespaces(context));
            info.instructions = lines.join("\n");
        }
        info
    }

    fn entrance(&self) -> Entrance {
        self.entrance.get().cloned().unwrap_or_default()
    }

    fn is_ready(&self) -> bool {
        !self.catalog.is_starting()
    }

    async fn list(&self, kind: ListKind, cursor: Option<&str>, context: &CallContext) -> Result<Listed, Refusal> {
        let (items, next_cursor) = if kind == ListKind::Tools {
            self.list_tools(cursor, context).await?
        } else {
            let mut all = self.library_items(kind, cursor.is_none(), context).await;
            all.extend((kind == ListKind::Resources).then(|| self.skill_resources(context)).into_iter().flatten());
            let keys: Vec<_> = all.iter().map(|item| text(item, kind.key())).collect();
            Page::new((kind, keys), PAGE_SIZE, cursor)?.cut(all, |item| item)
        };
        Ok(Listed::new(items, next_cursor))
    }

    async fn direct_tool(&self, name: &str, context: &CallContext) -> Option<Tool> {
        self.meta_tool(name).is_none().then_some(())?;
        self.find_direct(name, context).await.map(|route| route.tool.clone())
    }

    async fn call_tool(&self, name: &str, args: JsonObject, context: &CallContext) -> Result<JsonObject, Refusal> {
        if self.meta_tool(name).is_some() {
            return self.call_meta_tool(name, args, context).await.map(Reply::into_mcp);
        }
        let call = async {
            let id = self
                .find_direct(name, context)
                .await
                .map(|route| route.id.clone())
                .or_else(|| self.guess_direct(name))?;
            Some(self.call_direct(&id, args, context).await)
        };
        match guarded(call, context).await? {
            Some(Err(Refusal::Failed(error)))
                if error.code == ErrorCode::ToolNotFound && error.op == Some("resolve") =>
            {
                Err(self.unknown_tool(name, context))
            }
            result => result.unwrap_or_else(|| Err(self.unknown_tool(name, context))),
        }
    }

    async fn inquire(&self, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject, Refusal> {
        if let Subject::Resource(uri) = &inquiry.subject
            && let Some(file) = self.skill_file(uri, context).filter(|_| !inquiry.is_completion)
        {
            return Ok(context.clone().with_timeout(self.limits.timeout).bound(file.read()).await?);
        }
        guarded(self.inquire_library(inquiry, context), context).await?
    }

    async fn subscribe(&self, uri: &str, context: &CallContext) -> Result<Subscription, Refusal> {
        match self.skill_file(uri, context) {
            Some(_) => Ok(stream::pending().boxed()),
            None => self.follow_resource(uri, context).await,
        }
    }

    fn notices(&self, context: &CallContext) -> BoxStream<'static, Notice> {
        let (news, tools) = (self.catalog.news(), self.announces_tools.then_some(ListKind::Tools));
        let changes = tools
            .into_iter()
            .chain([ListKind::Resources, ListKind::Prompts])
            .map(|kind| news.changes(kind, self.debounce));
        stream::select_all(changes.chain(context.scope().is_everything().then(|| news.logs()))).boxed()
    }

    fn confine(&self, context: CallContext, toolsets: Arc<[String]>) -> CallContext {
        self.within_any(toolsets, context)
    }

    fn has_toolset(&self, name: &str, context: &CallContext) -> bool {
        self.policy.load().find_toolset(name, context).is_ok()
    }
}

impl Gateway {
    /// The meta-tools, and then the direct tools by ID.
    async fn list_tools(
        &self,
        cursor: Option<&str>,
        context: &CallContext,
    ) -> Result<(Vec<JsonObject>, Option<String>), Refusal> {
        let snapshot = self.direct_listing().await;
        let names = self.direct.names(&snapshot);
        let visible = names
            .shown
            .iter()
            .filter_map(|(name, id)| Some((name, snapshot.routes(id.as_str(), context.scope()).next()?)));
        let all = self.meta_tools.iter().map(Ok).chain(visible.map(Err));
        Ok(Page::new((ListKind::Tools, &names.shown), PAGE_SIZE, cursor)?.cut(all, |tool| match tool {
            Ok(meta_tool) => fields(meta_tool.definition(self, context)),
            Err((name, route)) => direct::definition(route, name),
        }))
    }

    pub(crate) fn unknown_tool(&self, name: &str, context: &CallContext) -> Refusal {
        let snapshot = self.catalog.snapshot();
        let names = self.direct.names(&snapshot);
        let direct =
            names.shown.iter().filter(|(_, id)| snapshot.routes(id.as_str(), context.scope()).next().is_some());
        let hint = match nearest(
            name,
            self.meta_tools.iter().map(|tool| tool.name()).chain(direct.map(|(name, _)| &**name).take(10_000)),
        ) {
            Some(near) => format!("did you mean `{near}`?"),
            None if self.meta_tools.is_empty() => "tools/list has those that there are".into(),
            None => "tools in the catalogue are called through run_tool".into(),
        };
        Refusal::BadRequest(format!("unknown tool `{}`; {hint}", clip(name, 200)))
    }
}
