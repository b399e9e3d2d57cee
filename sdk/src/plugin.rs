//! What plugins of every kind share.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::bindings::imports::copilotd::plugin::description::{Manifest, PluginKind};
use crate::bindings::imports::copilotd::plugin::log::write;
use crate::bindings::plugin::exports::copilotd::plugin::plugin::Guest;
use crate::{Capability, Level};

/// The implementing type is read from the plugin's settings before every call. Credentials and folders are not among
/// them.
pub trait Plugin: DeserializeOwned {
    /// Small letters, digits and `-`. The config refers to the plugin by it.
    const NAME: &'static str;
    /// A JSON Schema for the settings, credentials and folders included.
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object"}"#;

    /// Only for a source or a chat platform. The operator is shown these before installing it, and anything else is refused.
    fn capabilities() -> Vec<Capability> {
        Vec::new()
    }

    /// An error says what is wrong with the settings. The list stays empty, unless a server is reached under the `api.`
    /// subdomain of its address: then it has the origin of each server.
    fn check(&self) -> Result<Vec<String>, String> {
        Ok(Vec::new())
    }
}

/// Writes to the daemon's log, or to standard error in a native test.
pub fn log(level: Level, message: &str) {
    if cfg!(target_arch = "wasm32") {
        write(level, message);
    } else {
        eprintln!("{level:?}: {message}");
    }
}

/// Adapts a plugin to the generated bindings.
pub struct Exported<P>(PhantomData<P>);

/// The real host, reached through the WIT imports.
pub struct WasmHost;

pub(crate) fn load<P: Plugin>(settings: &str) -> Result<P, String> {
    // A panic is otherwise a bare trap, with its message lost.
    std::panic::set_hook(Box::new(|panic| log(Level::Error, &panic.to_string())));
    let settings: serde_json::Value = serde_json::from_str(settings).map_err(|error| error.to_string())?;
    // Through a value, so that errors do not cite lines of a text that the operator never saw.
    serde_json::from_value(settings).map_err(|error| error.to_string())
}

macro_rules! kinds {
    ($($marker:ident: $kind:ident),*) => {$(
        pub struct $marker<P>(PhantomData<P>);

        impl<P: Plugin> Guest for $marker<P> {
            fn describe() -> Manifest {
                Manifest {
                    name: P::NAME.into(),
                    kind: PluginKind::$kind,
                    settings_schema: P::SETTINGS_SCHEMA.into(),
                    capabilities: P::capabilities(),
                }
            }

            fn check_settings(settings: String) -> Result<Vec<String>, String> {
                load::<P>(&settings)?.check()
            }
        }
    )*};
}

kinds!(AsSource: Source, AsTrust: Trust, AsBranch: Branch, AsChat: Chat);

#[doc(hidden)]
#[macro_export]
macro_rules! export_world {
    ($adapter:ident<$plugin:ty>, $world:ident, $export:ident) => {
        // Natively the exported names do not link.
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            type Component = $crate::$adapter<$plugin>;
    $crate::bindings::$world::$export!(Component with_types_in $crate::bindings::$world);
        };
    };
}
