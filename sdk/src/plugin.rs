//! What plugins of every kind share.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::bindings::imports::copilotd::plugin::description::{Manifest, PluginKind};
use crate::bindings::imports::copilotd::plugin::log::write;
use crate::bindings::plugin::exports::copilotd::plugin::plugin::Guest;
use crate::{Capability, Level};

/// A plugin, as a type that holds its settings. The settings are deserialised into this type before every call, without
/// the credentials and folders.
pub trait Plugin: DeserializeOwned {
    /// The name by which the config refers to the plugin: small letters, digits and `-`.
    const NAME: &'static str;
    /// A JSON Schema for the settings, credentials and folders included.
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object"}"#;

    /// What the plugin needs to reach. Only a source or a chat platform has capabilities. The operator sees them before
    /// installing, and the host refuses anything else.
    fn capabilities() -> Vec<Capability> {
        Vec::new()
    }

    /// Checks the settings, and says in the error what is wrong. Return an empty list, unless a server is reached under
    /// the `api.` subdomain of its address: then return the origin of each server.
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
    crate::settings::parse(serde_json::from_str(settings).map_err(|_| "the settings are not JSON")?)
}

/// Implements exported functions for a plugin `P`: each loads the settings, and calls the method after `=>`.
macro_rules! forward {
    ($($function:ident($($name:ident: $type:ty),*) -> $result:ty => $method:ident($($argument:expr),*);)*) => {$(
        fn $function(settings: String, $($name: $type),*) -> Result<$result> {
            $crate::plugin::load::<P>(&settings).map_err($crate::Error::BadSettings)?.$method($($argument),*)
        }
    )*};
}
pub(crate) use forward;

/// Implements methods that take no argument: `= import` calls a WIT import, and otherwise a fake clones its field.
macro_rules! facts {
    ($($method:ident -> $type:ty = $import:path;)*) => {$(
        fn $method(&self) -> $type {
            $import()
        }
    )*};
    ($($field:ident -> $type:ty;)*) => {$(
        fn $field(&self) -> $type {
            Clone::clone(&self.$field)
        }
    )*};
}
pub(crate) use facts;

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
        // The exported names only link when building for WebAssembly.
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            type Component = $crate::$adapter<$plugin>;
    $crate::bindings::$world::$export!(Component with_types_in $crate::bindings::$world);
        };
    };
}
