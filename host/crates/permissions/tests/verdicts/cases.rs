//! The model-labelled cases in `tests/fixtures/chat/permissions.json`.

use copilotd_permissions::{
    AllowOrDeny, DelegationGrant, PermissionPolicy, PermissionRequest, PermissionRules, Requester,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use crate::home::Home;

const CASES: &str = include_str!("../../../../../tests/fixtures/chat/permissions.json");

fn request(value: &Value) -> PermissionRequest {
    let text = |key: &str| value[key].as_str().unwrap().to_owned();
    match text("kind").as_str() {
        "shell" => PermissionRequest::Shell(text("command")),
        "read" => PermissionRequest::Read(text("path").into()),
        "write" => PermissionRequest::Write(text("path").into()),
        "url" => PermissionRequest::Url(text("url")),
        "mcp" => PermissionRequest::Mcp { server: text("serverName"), tool: text("toolName") },
        kind => panic!("unknown kind {kind}"),
    }
}

fn list<T: DeserializeOwned>(value: &Value) -> serde_json::Result<Vec<T>> {
    from_value::<Option<_>>(value.clone()).map(Option::unwrap_or_default)
}

fn verdict(case: &Value, home: &Home) -> serde_json::Result<Value> {
    let block = &case["permissions"];
    let config = PermissionRules {
        allow: list(&block["allow"])?,
        deny: list(&block["deny"])?,
        allow_paths: list(&block["allowPaths"])?,
        allow_urls: list(&block["allowUrls"])?,
    };
    let target = PermissionPolicy { config, is_yolo: case["yolo"] == true, ..home.policy(&[], &[]) };
    let mut own = target.clone();
    for earlier in list::<Value>(&case["remembered"]).unwrap() {
        let answer: AllowOrDeny = from_value(earlier["action"].clone()).unwrap();
        own.remembered.extend(own.rules_to_remember(&request(&earlier["request"]), answer));
    }
    let mut requester = Requester::Direct(own);
    if let Some(call) = case.get("ephemeral") {
        let deny_tools = list(&call["denyTools"]).unwrap();
        let grant = DelegationGrant { autopilot: call["autopilot"] == true, deny_tools, ..DelegationGrant::default() };
        requester = Requester::Delegated { target, caller: Box::new(requester), grant };
    }
    Ok(json!(requester.decide(&request(&case["request"])).verdict))
}

#[test]
fn every_case_gets_its_expected_verdict() {
    let home = Home::new();
    let mut text = CASES.to_owned();
    for (placeholder, name) in [("{home}", ""), ("{ws}", "ws"), ("{outside}", "outside"), ("{extra}", "extra")] {
        text = text.replace(placeholder, home.path(name).to_str().unwrap().trim_end_matches('/'));
    }
    let cases: Vec<Value> = list(&serde_json::from_str::<Value>(&text).unwrap()["cases"]).unwrap();
    assert!(!cases.is_empty());
    let wrong: Vec<_> = cases
        .iter()
        .map(|case| (&case["id"], &case["expected"], verdict(case, &home).unwrap_or(json!("config-error"))))
        .filter(|(_, expected, got)| *expected != got)
        .collect();
    assert!(wrong.is_empty(), "id, expected, got: {wrong:?}");
}
