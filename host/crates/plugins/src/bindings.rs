//! The generated bindings: one world with every interface. Exports are looked up one by one, so each plugin needs only
//! its own.

wasmtime::component::bindgen!({
    path: "../../../wit",
    inline: "
        package copilotd:host;
        world any-plugin {
            include copilotd:plugin/source-plugin@0.1.1;
            include copilotd:plugin/with-pull-requests@0.1.1;
            include copilotd:plugin/with-pull-request-edits@0.1.1;
            include copilotd:plugin/with-pull-request-actions@0.1.1;
            include copilotd:plugin/with-issue-creation@0.1.1;
            include copilotd:plugin/with-forks@0.1.1;
            include copilotd:plugin/with-endorsements@0.1.1;
            include copilotd:plugin/with-attachments@0.1.1;
            include copilotd:plugin/with-edit-history@0.1.1;
            include copilotd:plugin/with-reactions@0.1.1;
            include copilotd:plugin/with-timeline@0.1.1;
            include copilotd:plugin/with-checks@0.1.1;
            include copilotd:plugin/with-blockers@0.1.1;
            include copilotd:plugin/with-comment-edits@0.1.1;
            include copilotd:plugin/with-sweep@0.1.1;
            include copilotd:plugin/with-change-feed@0.1.1;
            include copilotd:plugin/with-webhooks@0.1.1;
            include copilotd:plugin/with-workflow@0.1.1;
            include copilotd:plugin/with-keyed-comments@0.1.1;
            include copilotd:plugin/with-webhook-checks@0.1.1;
            include copilotd:plugin/trust-plugin@0.1.1;
            include copilotd:plugin/branch-plugin@0.1.1;
            include copilotd:plugin/chat-plugin@0.1.1;
            include copilotd:plugin/with-chat-channels@0.1.1;
            include copilotd:plugin/with-chat-heartbeat@0.1.1;
        }
    ",
    world: "copilotd:host/any-plugin",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub(crate) use self::copilotd::plugin as imported;
pub(crate) use self::exports::copilotd::plugin as exported;
