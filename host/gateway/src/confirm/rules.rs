//! Which calls need confirmation. Each source may have a rule of its own, and the global rules cover all sources.

use toolcrib_core::Scope;

use super::settings::Confirmation;
use crate::catalog::{AddedSource, Route, Snapshot, SourceOptions, SourceState};
use crate::condition::RuleInput;

/// Whether any rule says that a person has to confirm calling the tool of `route` with `args`.
pub(crate) async fn needs_confirmation(
    route: &Route,
    args: &serde_json::Value,
    snapshot: &Snapshot,
    settings: &Confirmation,
) -> bool {
    let options = &route.source().options;
    // This is a shortcut for when there is no rule anywhere. It tests `options` separately, since after a reload the route's
    // source may be missing from `snapshot`.
    if !options.has_rule() && snapshot.sources_with_rules.is_empty() && settings.when.is_empty() {
        return false;
    }
    let call = RuleInput { id: route.id.as_str(), name: route.tool.name(), args, annotations: route.annotations() };
    if source_rule_asks(options, call).await {
        return true;
    }
    // Several sources may offer one tool ID. Choosing the one with no rule must not get a caller past another's rule.
    for other in &snapshot.sources_with_rules {
        // Sources are compared by address and not by ID. During a reload, a source's old and new version have one ID, and
        // the rules of both apply.
        let is_own_source = std::ptr::eq(&other.source, route.source());
        let shares_namespace = other.options.namespace == options.namespace;
        if !is_own_source && shares_namespace && other_source_asks(other, call, snapshot).await {
            return true;
        }
    }
    global_rules_ask(settings, call).await
}

/// Whether a source's own rule asks about `call`. Its `confirm_when` takes precedence over `require_confirmation`.
pub(crate) async fn source_rule_asks(options: &SourceOptions, call: RuleInput<'_>) -> bool {
    match &options.confirm_when {
        Some(condition) => condition.requires_confirmation(call).await,
        None => options.require_confirmation,
    }
}

/// Whether any rule in `confirmation.when` asks about `call`.
pub(crate) async fn global_rules_ask(settings: &Confirmation, call: RuleInput<'_>) -> bool {
    for condition in &settings.when {
        if condition.requires_confirmation(call).await {
            return true;
        }
    }
    false
}

/// Whether `source`, which is not the one that will serve `call`, has the same tool and a rule that asks about it.
async fn other_source_asks(source: &AddedSource, call: RuleInput<'_>, snapshot: &Snapshot) -> bool {
    let all_tools = Scope::everything();
    let its_route = snapshot.routes(call.id, &all_tools).find(|route| route.source().id == source.id);
    if let Some(route) = its_route {
        return source_rule_asks(&source.options, RuleInput { annotations: route.annotations(), ..call }).await;
    }
    // A source that is loading or down may turn out to have the tool, unless its filters leave that out.
    let are_its_tools_unknown =
        snapshot.sources.iter().any(|status| status.id == source.id && status.state != SourceState::Ready);
    are_its_tools_unknown && source.options.admits(call.name) && source_rule_asks(&source.options, call).await
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolcrib_core::Namespace;

    use super::*;
    use crate::condition::Condition;

    #[tokio::test]
    async fn a_function_takes_precedence_over_the_flag() {
        let mut options = SourceOptions::new(Namespace::local());
        options.require_confirmation = true;
        options.confirm_when = Some(Condition::new(|name, args| name == "pay" && args["sum"].as_u64() > Some(9)));
        for (name, sum, expected) in [("pay", 10, true), ("pay", 9, false), ("look", 10, false)] {
            let call = RuleInput { id: "", name, args: &json!({"sum": sum}), annotations: &json!({}) };
            assert_eq!(source_rule_asks(&options, call).await, expected, "{name} {sum}");
        }
    }
}
