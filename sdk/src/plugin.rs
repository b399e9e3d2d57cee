//! What plugins of every kind share.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::bindings::imports::copilotd::plugin::description::{Manifest, PluginKind};
use crate::bindings::imports::copilotd::plugin::log::write;
use crate::bindings::plugin::exports::copilotd::plugin::plugin::Guest;
use crate::{Capability, Level};

/// The implementing type is read from the plugin's settings before every call.
pub trait Plugin: DeserializeOwned {
    const NAME: &'static str;
    /// A JSON Schema for the settings, credentials and folders included.
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object"}"#;

    /// Anything not asked for here is refused.
    fn capabilities() -> Vec<Capability> {
        Vec::new()
    }

    /// The origins that these settings need, or what is wrong with the settings.
    fn origins(&self) -> Result<Vec<String>, String> {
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
                load::<P>(&settings)?.origins()
            }
        }
    )*};
}

kinds!(AsSource: Source, AsTrust: Trust, AsBranch: Branch);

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
