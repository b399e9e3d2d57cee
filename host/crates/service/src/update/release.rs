//! Finds a release, and checks that it is what its maker signed.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::io::{self, Read};
use std::path::Path;
use std::{env, fmt, fs};

use copilotd_plugins::{download, sha256, without_secrets};
use semver::Version;
use ssh_key::{PublicKey, SshSig};

use super::{InstalledProgram, fields};
use crate::{Context, Failure, Result};

pub const SOURCE_VARIABLE: &str = "COPILOTD_UPDATE_SOURCE";
/// Where this build's releases are, if its maker has said.
const RELEASES: Option<&str> = option_env!("COPILOTD_RELEASES");
/// So that nothing else which the key has signed passes for a release.
const NAMESPACE: &str = "copilotd-release";
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_ARCHIVE_BYTES: usize = 256 << 20;

/// Where releases are published: a URL or a folder.
pub struct ReleaseSource(String);

/// A program whose signature holds.
pub struct Release {
    pub(super) version: Version,
    pub(super) program: Vec<u8>,
}

impl ReleaseSource {
    pub fn of(installation: Option<&InstalledProgram>) -> Result<ReleaseSource> {
        let (named, remembered) = (env::var(SOURCE_VARIABLE).ok(), installation.and_then(|it| it.source.as_deref()));
        let mut places = [named.as_deref(), remembered, RELEASES].into_iter().flatten().map(str::trim);
        let place = places.find(|place| !place.is_empty()).ok_or("this build does not know where releases are");
        let place = place.or_hint(format!("set {SOURCE_VARIABLE} to their address or folder"))?;
        Ok(ReleaseSource(place.trim_end_matches('/').into()))
    }

    /// This answer is not signed. A false one can hold an update back, and no more.
    pub async fn newest(&self, with_pre_releases: bool) -> Result<Version> {
        let file = if with_pre_releases { "channels/pre-release" } else { "channels/stable" };
        let text = self.read(file, MAX_TEXT_BYTES, |_, _| {}).await?;
        let version = Version::parse(String::from_utf8_lossy(&text).trim()).ok();
        version
            .filter(|version| with_pre_releases || version.pre.is_empty())
            .ok_or_else(|| Failure::new(format!("{self}/{file} names no version of that kind")).hint(self.advice()))
    }

    pub async fn fetch(
        &self,
        version: &Version,
        key: &PublicKey,
        progress: impl Fn(u64, Option<u64>),
    ) -> Result<Release> {
        let target = format!("{ARCH}-{OS}");
        let name = format!("v{version}/copilotd-{target}");
        let refused = |why: &str| {
            Failure::new(format!("version {version} from {self} is refused: {why}"))
                .hint("nothing was changed; if it happens again, tell whoever publishes there")
        };
        let statement = self.read(&format!("{name}.txt"), MAX_TEXT_BYTES, |_, _| {}).await?;
        let signature = self.read(&format!("{name}.txt.sig"), MAX_TEXT_BYTES, |_, _| {}).await?;
        let is_genuine = SshSig::from_pem(signature).is_ok_and(|it| key.verify(NAMESPACE, &statement, &it).is_ok());
        if !is_genuine {
            return Err(refused("its signature was not made for it with this installation's key"));
        }
        let statement = String::from_utf8_lossy(&statement);
        let signed = fields(&statement);
        for (field, wanted) in [("version", version.to_string()), ("target", target)] {
            let found = signed.get(field).unwrap_or(&"none");
            if *found != wanted {
                return Err(refused(&format!("its signature is for the {field} {found}")));
            }
        }
        let archive = self.read(&format!("{name}.tar.gz"), MAX_ARCHIVE_BYTES, progress).await?;
        if signed.get("sha256") != Some(&sha256(&archive).as_str()) {
            return Err(refused("its archive is not the one that was signed"));
        }
        let program = program_in(&archive).map_err(|error| refused(&format!("its archive is unusable: {error}")))?;
        Ok(Release { version: version.clone(), program })
    }

    async fn read(&self, file: &str, largest: usize, progress: impl Fn(u64, Option<u64>)) -> Result<Vec<u8>> {
        let what = format!("{self}/{file} cannot be read");
        let read = match self.0.contains("://") {
            true => download(&format!("{}/{file}", self.0), largest, progress).await.context(what),
            false => fs::read(Path::new(&self.0).join(file)).context(what),
        };
        read.or_hint(self.advice())
    }

    fn advice(&self) -> String {
        format!("try again later, or name another source in {SOURCE_VARIABLE}")
    }
}

/// Shows no password.
impl fmt::Display for ReleaseSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.contains("://") {
            true => f.write_str(without_secrets(&self.0).trim_end_matches('/')),
            false => f.write_str(&self.0),
        }
    }
}

fn program_in(archive: &[u8]) -> io::Result<Vec<u8>> {
    let wanted = format!("bin/copilotd{EXE_SUFFIX}");
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        if entry.path()? == Path::new(&wanted) {
            let mut program = Vec::new();
            return entry.read_to_end(&mut program).map(|_| program);
        }
    }
    Err(io::Error::other(format!("it has no {wanted}")))
}
