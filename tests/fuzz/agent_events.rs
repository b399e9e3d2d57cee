//! An agent writes its own event log and usage file, so no content of theirs may stop the shim or the daemon.

use copilotd_agent::AgentDialect::{Acp, Claude, Codex, Copilot};
use copilotd_agent::{EventSummary, UsageTotals};
use copilotd_core::{Spend, Timestamp};
use serde_json::Value;

use crate::Target;

pub const TARGET: Target = Target {
    name: "agent-events",
    check,
    seeds: &[
        r#"{"type":"tool.execution_start","data":{"toolName":"bash","arguments":{"command":"ls"}}}
{"type":"tool.execution_complete","data":{"success":true,"result":{"content":"a"},"error":{"message":"b"}}}
{"type":"assistant.message","data":{"content":"Done"}}"#,
        r#"{"type":"session.error","data":{"errorType":"quota","message":"spent"}}
{"type":"session.info","data":{"infoType":"remote","url":"https://forge.example/acme/app/tasks/1"}}
{"type":"permission.requested","data":{"permissionRequest":{"path":"a"}}}"#,
        r#"{"type":"assistant","error":"rate_limit","message":{"id":"a","usage":{"input_tokens":18446744073709551615},"content":[{"type":"text","text":"a"},{"type":"tool_use","name":"Bash","input":{}}]}}
{"type":"result","is_error":true,"errors":["a"],"model_usage_since_last_result":{"a":{"inputTokens":7}}}"#,
        r#"{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":9223372036854775807}}
{"type":"user","message":{"content":[{"type":"tool_result","is_error":true,"content":[{"text":"a"}]}]}}"#,
        r#"{"type":"thread.started","thread_id":"a"}
{"type":"item.completed","item":{"type":"file_change","changes":[{"path":"a"}]}}
{"type":"turn.failed","error":{"message":"You hit your usage limit. Try again at Feb 3rd, 2027 4:05 PM."}}
{"type":"turn.completed","usage":{"input_tokens":1,"output_tokens":2}}"#,
        r#"{"copilotd":"alive","openToolCalls":4294967295}
{"copilotd":"toolCall","tool":"a","text":"b"}
plain output"#,
        r#"{"modelMetrics":{"a":{"usage":{"inputTokens":1}}},"totalPremiumRequestCost":1e308,"totalNanoAiu":-1}
{"tokens":18446744073709551615,"cost":0.33,"initiator":"user","copilotUsage":{"totalNanoAiu":5e9}}"#,
    ],
};

fn check(log: &str) {
    let events: Vec<Value> = log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    for dialect in [Copilot, Claude, Codex, Acp] {
        let mut summary = EventSummary::default();
        events.iter().for_each(|event| dialect.harness().update_summary(&mut summary, event));
        if let Some(resets_at) = summary.resets_at {
            assert!(!resets_at.to_string().is_empty());
            resets_at.since(Timestamp(1_800_000_000_000));
        }
        let entries: Vec<_> = log.lines().flat_map(|line| dialect.entries(line.into())).collect();
        serde_json::to_string(&entries).unwrap();
    }
    let (mut spent, mut before) = (Spend::default(), UsageTotals::default());
    for totals in events.iter().flat_map(|event| [UsageTotals::in_file(event), UsageTotals::of_call(event)]) {
        let earlier = spent;
        spent = spent + totals.since(std::mem::replace(&mut before, totals));
        assert!(spent.tokens >= earlier.tokens && spent.credit_millionths >= earlier.credit_millionths, "a refund");
    }
}
