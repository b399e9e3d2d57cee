//! An installed program, and the server of its releases.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::PathBuf;

use copilotd_testkit::page::Page;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};
use tempfile::TempDir;

use crate::support::{BINARY, Output, World};

pub const THIS: &str = env!("CARGO_PKG_VERSION");
pub const NEWER: &str = "900.0.0";

pub struct Scene {
    pub world: World,
    pub server: Page,
    /// On the binary's volume, for a hard link.
    bin: TempDir,
}

/// The installation trusts the first.
pub fn key(number: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[number; 32]).into()
}

/// This build, under another version.
pub fn script(version: &str) -> String {
    format!("#!/bin/sh\n[ \"$1\" = --version ] && echo 'copilotd {version}' && exit\nexec '{BINARY}' \"$@\"\n")
}

pub fn archive(version: &str) -> Vec<u8> {
    let (script, mut header) = (script(version), tar::Header::new_gnu());
    header.set_size(script.len() as u64);
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    archive.append_data(&mut header, "bin/copilotd", script.as_bytes()).unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

pub fn published(world: &World, version: &str, suffix: &str) -> PathBuf {
    world.path(&format!("releases/v{version}/copilotd-{ARCH}-{OS}.{suffix}"))
}

impl Scene {
    pub fn new() -> Scene {
        let mut world = World::new();
        let server = Page::serving_folder(world.path("releases"));
        world.env.insert("COPILOTD_UPDATE_SOURCE".into(), server.url());
        let scene = Scene { world, server, bin: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap() };
        scene.install();
        scene
    }

    /// Afresh.
    pub fn install(&self) {
        fs::remove_dir_all(&self.bin).and_then(|()| fs::create_dir(&self.bin)).unwrap();
        fs::hard_link(BINARY, self.program()).unwrap();
        let receipt = format!("format 1\nkey {}\n", key(1).public_key().to_openssh().unwrap());
        fs::write(self.beside("release"), receipt).unwrap();
    }

    pub fn publish(&self, version: &str) {
        self.publish_archive(version, &archive(version));
    }

    pub fn publish_archive(&self, version: &str, archive: &[u8]) {
        let channel = if version.contains('-') { "pre-release" } else { "stable" };
        self.world.write(&format!("releases/channels/{channel}"), version);
        fs::create_dir_all(self.world.path(&format!("releases/v{version}"))).unwrap();
        fs::write(self.published(version, "tar.gz"), archive).unwrap();
        let digest = copilotd_plugins::sha256(archive);
        self.sign(version, &format!("format 1\nversion {version}\ntarget {ARCH}-{OS}\nsha256 {digest}\n"), &key(1));
    }

    pub fn sign(&self, version: &str, statement: &str, key: &PrivateKey) {
        let signature = key.sign("copilotd-release", HashAlg::Sha512, statement.as_bytes()).unwrap();
        fs::write(self.published(version, "txt"), statement).unwrap();
        fs::write(self.published(version, "txt.sig"), signature.to_pem(LineEnding::LF).unwrap()).unwrap();
    }

    pub fn published(&self, version: &str, suffix: &str) -> PathBuf {
        published(&self.world, version, suffix)
    }

    pub fn program(&self) -> PathBuf {
        self.bin.path().join("copilotd")
    }

    pub fn beside(&self, suffix: &str) -> PathBuf {
        self.program().with_extension(suffix)
    }

    /// The suffixes of the files beside the program, in order.
    pub fn files(&self) -> String {
        let files = fs::read_dir(&self.bin).unwrap().map(|file| file.unwrap().path());
        let suffixes = files.filter_map(|file| Some(file.extension()?.to_str()?.split('-').next()?.to_owned()));
        let mut suffixes: Vec<_> = suffixes.collect();
        suffixes.sort();
        suffixes.join(" ")
    }

    pub fn cli(&self, args: &[&str]) -> Output {
        Output::of(self.world.command(self.program()).args(args))
    }

    pub fn status(&self) -> Value {
        self.cli(&["status", "--json"]).json()
    }

    pub fn version(&self) -> String {
        self.cli(&["--version"]).ok().replace("copilotd ", "")
    }

    pub fn start(&mut self, flags: &[&str]) {
        self.world.start_program(&self.program(), &[&["run", "--interval", "0.1"], flags].concat());
    }
}
