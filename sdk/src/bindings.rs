//! Bindings generated from the WIT: one set for all imports, and one for each interface that a plugin may export.

#![allow(unsafe_code)]

pub mod imports {
    wit_bindgen::generate!({
        path: "../wit",
        inline: "
            package copilotd:sdk;
            world imports {
                import copilotd:plugin/description@0.1.1;
                import copilotd:plugin/log@0.1.1;
                import copilotd:plugin/clock@0.1.1;
                import copilotd:plugin/http@0.1.1;
                import copilotd:plugin/quota@0.1.1;
                import copilotd:plugin/files@0.1.1;
                import copilotd:plugin/trust-facts@0.1.1;
                import copilotd:plugin/branch-facts@0.1.1;
            }
        ",
        generate_all,
        generate_unused_types: true,
        additional_derives: [PartialEq, Eq],
    });
}

// A component is the union of the worlds that it exports, which is what makes an interface optional.
macro_rules! exports {
    (with $shared:tt $($module:ident, $export_macro:tt, $world:tt;)*) => {$(
        pub mod $module {
            wit_bindgen::generate!({
                path: "../wit",
                inline: $world,
                pub_export_macro: true,
                export_macro_name: $export_macro,
                additional_derives: [PartialEq, Eq],
                with: $shared,
            });
        }
    )*};
}

exports! {
    with { "copilotd:plugin/description@0.1.1": crate::bindings::imports::copilotd::plugin::description }
    plugin, "export_plugin_world", "package copilotd:sdk; world plugin { export copilotd:plugin/plugin@0.1.1; }";
}

exports! {
    with { "copilotd:plugin/types@0.1.1": crate::bindings::imports::copilotd::plugin::types }
    source, "export_source_world", "package copilotd:sdk; world source { export copilotd:plugin/source@0.1.1; }";
    pull_requests, "export_pull_requests_world", "package copilotd:sdk; world pull-requests { export copilotd:plugin/pull-requests@0.1.1; }";
    pull_request_edits, "export_pull_request_edits_world", "package copilotd:sdk; world pull-request-edits { export copilotd:plugin/pull-request-edits@0.1.1; }";
    pull_request_actions, "export_pull_request_actions_world", "package copilotd:sdk; world pull-request-actions { export copilotd:plugin/pull-request-actions@0.1.1; }";
    issue_creation, "export_issue_creation_world", "package copilotd:sdk; world issue-creation { export copilotd:plugin/issue-creation@0.1.1; }";
    forks, "export_forks_world", "package copilotd:sdk; world forks { export copilotd:plugin/forks@0.1.1; }";
    endorsements, "export_endorsements_world", "package copilotd:sdk; world endorsements { export copilotd:plugin/endorsements@0.1.1; }";
    attachments, "export_attachments_world", "package copilotd:sdk; world attachments { export copilotd:plugin/attachments@0.1.1; }";
    edit_history, "export_edit_history_world", "package copilotd:sdk; world edit-history { export copilotd:plugin/edit-history@0.1.1; }";
    reactions, "export_reactions_world", "package copilotd:sdk; world reactions { export copilotd:plugin/reactions@0.1.1; }";
    timeline, "export_timeline_world", "package copilotd:sdk; world timeline { export copilotd:plugin/timeline@0.1.1; }";
    checks, "export_checks_world", "package copilotd:sdk; world checks { export copilotd:plugin/checks@0.1.1; }";
    blockers, "export_blockers_world", "package copilotd:sdk; world blockers { export copilotd:plugin/blockers@0.1.1; }";
    comment_edits, "export_comment_edits_world", "package copilotd:sdk; world comment-edits { export copilotd:plugin/comment-edits@0.1.1; }";
    sweep, "export_sweep_world", "package copilotd:sdk; world sweep { export copilotd:plugin/sweep@0.1.1; }";
    change_feed, "export_change_feed_world", "package copilotd:sdk; world change-feed { export copilotd:plugin/change-feed@0.1.1; }";
    webhooks, "export_webhooks_world", "package copilotd:sdk; world webhooks { export copilotd:plugin/webhooks@0.1.1; }";
    workflow, "export_workflow_world", "package copilotd:sdk; world workflow { export copilotd:plugin/workflow@0.1.1; }";
    keyed_comments, "export_keyed_comments_world", "package copilotd:sdk; world keyed-comments { export copilotd:plugin/keyed-comments@0.1.1; }";
    webhook_checks, "export_webhook_checks_world", "package copilotd:sdk; world webhook-checks { export copilotd:plugin/webhook-checks@0.1.1; }";
    chat, "export_chat_world", "package copilotd:sdk; world chat { export copilotd:plugin/chat@0.1.1; }";
    chat_channels, "export_chat_channels_world", "package copilotd:sdk; world chat-channels { export copilotd:plugin/chat-channels@0.1.1; }";
}

exports! {
    with {}
    chat_heartbeat, "export_chat_heartbeat_world", "package copilotd:sdk; world chat-heartbeat { export copilotd:plugin/chat-heartbeat@0.1.1; }";
    trust, "export_trust_world", "package copilotd:sdk; world trust { export copilotd:plugin/trust@0.1.1; }";
    branch, "export_branch_world", "package copilotd:sdk; world branch { export copilotd:plugin/branch@0.1.1; }";
}
