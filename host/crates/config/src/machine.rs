//! This machine's id, its host name, and its name in a fleet.

use std::fs::{self, File};
use std::io;

use copilotd_core::MachineIdentity;
use uuid::Uuid;

use crate::{ConfigError, Home, replace_file};

/// Reads or creates this machine's id. The id is kept where the .NET tool keeps it, outside the home folder, so
/// that it survives a switch of tools and a new home folder.
pub fn this_machine() -> Result<MachineIdentity, ConfigError> {
    let advice = "make that writable, or set XDG_DATA_HOME";
    let folders =
        directories::BaseDirs::new().ok_or_else(|| ConfigError("you have no home folder; set HOME".into()))?;
    let folder = folders.data_local_dir().join("copilotd");
    let file = folder.join("machine.id");
    let stored = || Uuid::parse_str(fs::read_to_string(&file).ok()?.trim_start_matches('\u{feff}').trim()).ok();
    let create = || {
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join(".machine-id.lock"))?;
        lock.lock()?;
        let id = stored().unwrap_or_else(Uuid::new_v4);
        replace_file(&file, id.to_string())?;
        io::Result::Ok(id)
    };
    let id = stored().map_or_else(create, Ok);
    let id = id.map_err(|error| ConfigError(format!("{} cannot be written: {error}; {advice}", file.display())))?;
    let name = gethostname::gethostname().to_string_lossy().into();
    Ok(MachineIdentity { id: id.to_string(), name })
}

impl Home {
    /// The fleet name of this home folder. The first call makes up the name and stores it.
    pub fn member_name(&self) -> Result<String, ConfigError> {
        if let Some(name) = self.stored_member_name() {
            return Ok(name);
        }
        let host = gethostname::gethostname().to_string_lossy().to_lowercase();
        let name = format!("{}-{:.4}", host.split('.').next().unwrap_or_default(), Uuid::new_v4().to_string());
        let written = self.create().and_then(|()| replace_file(&self.member_name_file(), format!("{name}\n")));
        written.map(|()| name).map_err(|error| ConfigError(format!("{}: {error}", self.member_name_file().display())))
    }

    pub fn stored_member_name(&self) -> Option<String> {
        let text = fs::read_to_string(self.member_name_file()).ok()?;
        Some(copilotd_core::text::one_line(text.trim_start_matches('\u{feff}').trim(), 100))
            .filter(|name| !name.is_empty())
    }
}
