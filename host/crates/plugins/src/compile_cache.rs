//! Keeps compiled components on disk, since compiling takes a hundred times as long as loading the result.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use copilotd_config::replace_file;
use wasmtime::Engine;
use wasmtime::component::Component;

const MAX_CACHE_BYTES: u64 = 512 << 20;

/// A cache that cannot be read or written only costs the time to compile.
pub fn load_or_compile(engine: &Engine, cache: Option<&Path>, wasm: &[u8]) -> wasmtime::Result<Component> {
    let Some(folder) = cache else { return Component::from_binary(engine, wasm) };
    let compiler = BuildHasherDefault::<DefaultHasher>::default().hash_one(engine.precompile_compatibility_hash());
    let file = folder.join(format!("{}-{compiler:016x}.cwasm", crate::sha256(wasm)));
    // SAFETY: the file is machine code, and must come from `Component::serialize`. Only this function writes such
    // files, atomically, in the operator's own cache folder, and a plugin has no say in their names.
    #[allow(unsafe_code)]
    if let Some(cached) = fs::read(&file).ok().and_then(|code| unsafe { Component::deserialize(engine, code) }.ok()) {
        return Ok(cached);
    }
    let component = Component::from_binary(engine, wasm)?;
    let code = component.serialize()?;
    let stored = fs::create_dir_all(folder).and_then(|()| replace_file(&file, code));
    if let Err(error) = stored.and_then(|()| prune(folder, MAX_CACHE_BYTES, Duration::MAX)) {
        tracing::warn!("no compile cache: {}: {error}", folder.display());
    }
    Ok(component)
}

/// Deletes the files that are older than `max_age`, and the oldest of the rest until they fit in `max_bytes`.
pub fn prune(folder: &Path, max_bytes: u64, max_age: Duration) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, file.len().max(4096), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    files.sort_by_key(|(written, ..)| Reverse(*written));
    let mut total = 0;
    for (written, size, path) in files {
        total += size;
        if total > max_bytes || written.elapsed().is_ok_and(|age| age > max_age) {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_cached_component_is_reused_and_a_file_that_was_cut_short_is_replaced() {
        let (folder, engine) = (tempfile::tempdir().unwrap(), Engine::default());
        let load = || load_or_compile(&engine, Some(folder.path()), &wat::parse_str("(component)").unwrap()).unwrap();
        load();
        let path = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
        let (whole, file) = (fs::read(&path).unwrap(), || fs::File::options().write(true).open(&path).unwrap());
        file().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        load();
        assert_eq!(fs::metadata(&path).unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);
        file().set_len(whole.len() as u64 / 2).unwrap();
        load();
        assert_eq!(fs::read(&path).unwrap().len(), whole.len());
    }

    #[test]
    fn pruning_keeps_the_newest_that_fit() {
        let (folder, hour) = (tempfile::tempdir().unwrap(), Duration::from_secs(3600));
        for (name, hours) in [("new", 0), ("older", 1), ("expired", 13)] {
            fs::File::create(folder.path().join(name)).unwrap().set_modified(SystemTime::now() - hour * hours).unwrap();
        }
        for (max_bytes, expected) in [(1 << 30, [true, true, false]), (4096, [true, false, false])] {
            prune(folder.path(), max_bytes, hour * 12).unwrap();
            assert_eq!(["new", "older", "expired"].map(|name| folder.path().join(name).exists()), expected);
        }
    }
}
