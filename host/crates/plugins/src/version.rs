//! Which versions of the WIT a component may have been built for, and why one does not fit.

use anyhow::{Error, Result, anyhow};
use semver::{Version, VersionReq};
use wasmtime::component::Component;

/// The version in `wit/worlds.wit`.
pub const INTERFACE_VERSION: Version = Version::new(0, 1, 1);
pub(crate) const PACKAGE: &str = "copilotd:plugin/";
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

/// Wraps a core module, which is what wasm32-unknown-unknown builds, into a component. Other bytes stay as they are.
pub fn into_component(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !bytes.starts_with(CORE_MODULE) {
        return Ok(bytes);
    }
    let encoded =
        wit_component::ComponentEncoder::default().module(&bytes).and_then(|encoder| encoder.validate(true).encode());
    encoded.map_err(|error| anyhow!("it cannot be made into a component: {}", error.root_cause()))
}

/// Why `bytes` did not compile. The message completes "the plugin …".
pub(crate) fn not_a_component(bytes: &[u8], error: &wasmtime::Error) -> Error {
    match bytes {
        _ if bytes.starts_with(CORE_MODULE) => {
            anyhow!("is a core module, not a component; make one with `copilotd plugin build`")
        }
        [0, b'a', b's', b'm', ..] => anyhow!("is a damaged component: {}", error.root_cause()),
        _ => anyhow!("is not a WebAssembly component"),
    }
}

/// The newest WIT version among the component's imports and exports.
pub(crate) fn built_for(component: &Component) -> Option<Version> {
    let (engine, shape) = (component.engine(), component.component_type());
    let names = shape.imports(engine).map(|(name, _)| name).chain(shape.exports(engine).map(|(name, _)| name));
    names.filter_map(|name| name.strip_prefix(PACKAGE)?.split_once('@')?.1.parse().ok()).max()
}

/// Versions link within a track, such as all of 0.1.
pub(crate) fn is_on_our_track(version: &Version) -> bool {
    let track = Version { patch: 0, ..INTERFACE_VERSION };
    VersionReq::parse(&format!("^{track}")).is_ok_and(|track| track.matches(version))
}

pub(crate) fn mismatch(built_for: &Version) -> Error {
    let advice =
        if *built_for > INTERFACE_VERSION { "needs a newer copilotd" } else { "must be built again with this SDK" };
    anyhow!(
        "{advice}: it was built for version {built_for} of the plugin interface, and this copilotd has {INTERFACE_VERSION}"
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_version_is_the_wits() {
        let package = format!("package copilotd:plugin@{};", super::INTERFACE_VERSION);
        assert!(include_str!("../../../../wit/worlds.wit").contains(&package));
    }
}
