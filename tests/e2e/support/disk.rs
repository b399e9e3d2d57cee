//! A small disk of its own, mounted over a folder as root or with sudo.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::Command;

use super::Output;

pub struct SmallDisk(PathBuf);

fn as_root(program: &str) -> Command {
    let mut command = Command::new(if rustix::process::geteuid().is_root() { "env" } else { "sudo" });
    command.arg(program);
    command
}

impl SmallDisk {
    pub fn over(folder: PathBuf, megabytes: u32) -> SmallDisk {
        fs::create_dir_all(&folder).unwrap();
        let options = format!("size={megabytes}m,uid={}", rustix::process::geteuid().as_raw());
        Output::of(as_root("mount").args(["-t", "tmpfs", "-o", &options, "small"]).arg(&folder)).ok();
        SmallDisk(folder)
    }

    pub fn fill(&self) {
        io::copy(&mut io::repeat(1), &mut File::create(self.0.join("ballast")).unwrap()).unwrap_err();
    }

    pub fn make_room(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = as_root("umount").arg("--lazy").arg(&self.0).output();
    }
}
