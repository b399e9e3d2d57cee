//! The interfaces that a plugin can export. An absent one is a missing feature, but a wrong type is an error.

use anyhow::{Result, anyhow};
use wasmtime::Store;
use wasmtime::component::Instance;

use crate::bindings::exported;
use crate::host::CallState;
use crate::runtime::CompiledPlugin;
use crate::version::{self, INTERFACE_VERSION, PACKAGE};

macro_rules! interfaces {
    (required: $($required:literal => $required_module:ident),*; optional: $($name:literal => $module:ident),*) => {
        pub const OPTIONAL: &[&str] = &[$($name),*];

        /// Checks each interface that the component exports against the WIT. An error completes "the plugin …".
        pub fn check_types(compiled: &CompiledPlugin, store: &mut Store<CallState>, instance: &Instance) -> Result<()> {
            $(interfaces!(@check compiled, store, instance, $required, $required_module);)*
            $(interfaces!(@check compiled, store, instance, $name, $module);)*
            Ok(())
        }
    };
    (@check $compiled:ident, $store:ident, $instance:ident, $name:literal, $module:ident) => {
        if $compiled.exports($name) {
            // `new` finds the functions by name, and `load` checks their types.
            let indices = exported::$module::GuestIndices::new(&$compiled.instance);
            let guest = indices.and_then(|indices| indices.load(&mut *$store, $instance));
            guest.map_err(|error| wrong_type($compiled, $name, &error))?;
        }
    };
}

// Each WIT name, with its module in the bindings. A required interface has the name of its plugin kind.
interfaces! {
    required: "source" => source, "trust" => trust, "branch" => branch, "chat" => chat;
    optional:
        "pull-requests" => pull_requests,
        "pull-request-edits" => pull_request_edits,
        "edit-history" => edit_history,
        "reactions" => reactions,
        "timeline" => timeline,
        "checks" => checks,
        "blockers" => blockers,
        "comment-edits" => comment_edits,
        "sweep" => sweep,
        "change-feed" => change_feed,
        "webhooks" => webhooks,
        "pull-request-actions" => pull_request_actions,
        "issue-creation" => issue_creation,
        "endorsements" => endorsements,
        "attachments" => attachments,
        "forks" => forks,
        "workflow" => workflow,
        "keyed-comments" => keyed_comments,
        "webhook-checks" => webhook_checks,
        "chat-channels" => chat_channels,
        "chat-heartbeat" => chat_heartbeat
}

impl CompiledPlugin {
    /// Whether the component exports an interface of this name, of whatever version and type.
    pub fn exports(&self, interface: &str) -> bool {
        let component = self.instance.component();
        let is_wanted =
            |name: &str| name.strip_prefix(PACKAGE).and_then(|rest| rest.split('@').next()) == Some(interface);
        component.component_type().exports(component.engine()).any(|(name, _)| is_wanted(name))
    }
}

fn wrong_type(compiled: &CompiledPlugin, interface: &str, error: &wasmtime::Error) -> anyhow::Error {
    let next_step = match compiled.built_for.as_ref().filter(|version| **version > INTERFACE_VERSION) {
        Some(newer) => format!("it {}", version::mismatch(newer)),
        None => format!("build it again with the SDK or the WIT of version {INTERFACE_VERSION}, and install it again"),
    };
    anyhow!("exports the interface `{interface}` with the wrong type ({error:#}); {next_step}")
}
