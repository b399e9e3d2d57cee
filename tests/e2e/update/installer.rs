//! `cargo xtask dist` and `install.sh`, with the real `ssh-keygen`, `tar` and `curl`.

use std::fs;
use std::path::Path;

use copilotd_testkit::page::Page;
use xtask::dist::Publisher;

use super::releases::{NEWER, THIS, published, script};
use crate::support::{BINARY, Output, World, assert_has};

const PROGRAM: &str = "an empty home/.local/bin/copilotd";

struct Site {
    world: World,
    server: Page,
}

impl Site {
    fn new() -> Site {
        let mut world = World::new();
        fs::create_dir(world.path("an empty home")).unwrap();
        world.env.insert("HOME".into(), world.path("an empty home").display().to_string());
        for key in ["key", "other-key"] {
            Output::of(world.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", key])).ok();
        }
        Site { server: Page::serving_folder(world.path("releases")), world }
    }

    fn publish(&self, program: &Path, key: &str) {
        let publisher = Publisher::new(&self.world.path(key), &self.server.url()).unwrap();
        publisher.publish(program, &self.world.path("releases")).unwrap();
    }

    fn publish_script(&self, version: &str, key: &str) {
        self.world.write("script", &script(version));
        Output::of(self.world.command("install").args(["script", "copilotd"])).ok();
        self.publish(&self.world.path("copilotd"), key);
    }

    fn installed(&self, args: &[&str]) -> Output {
        Output::of(self.world.command(self.world.path(PROGRAM)).args(args))
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn what_it_installs_passes_the_demo_and_updates_itself() {
    let site = Site::new();
    site.publish(BINARY.as_ref(), "key");
    let line = format!("curl -fsSL {}/channels/install.sh | sh", site.server.url());
    assert_has(&Output::of(site.world.command("sh").args(["-c", &line])).ok(), &format!("Installed copilotd {THIS}"));
    for file in ["man/man1/copilotd.1", "man/man1/copilotd-session-list.1", "bash-completion/completions/copilotd"] {
        assert_has(&fs::read_to_string(site.world.path("an empty home/.local/share").join(file)).unwrap(), "copilotd");
    }
    assert_has(&site.installed(&["demo"]).ok(), "Completed");

    site.publish_script(NEWER, "key");
    site.installed(&["update"]).ok();
    assert_has(&site.installed(&["--version"]).ok(), NEWER);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn it_installs_nothing_that_was_tampered_with_relabelled_or_signed_by_another() {
    let site = Site::new();
    let file = |version, suffix| published(&site.world, version, suffix);
    site.publish_script("1.0.0", "key");
    site.publish_script("2.0.0", "key");
    fs::copy(site.world.path("releases/channels/install.sh"), site.world.path("install.sh")).unwrap();
    let install = |args: &[&str]| Output::of(site.world.command("sh").arg("install.sh").args(args));

    fs::copy(file("1.0.0", "tar.gz"), file("2.0.0", "tar.gz")).unwrap();
    install(&[]).fails_with(&["its archive is not the one that was signed"]);
    for suffix in ["txt", "txt.sig"] {
        fs::copy(file("1.0.0", suffix), file("2.0.0", suffix)).unwrap();
    }
    install(&[]).fails_with(&["its signature is for another version"]);
    site.publish_script("2.0.0", "other-key");
    install(&[]).fails_with(&["its signature was not made for it"]);
    assert!(!site.world.path("an empty home/.local").exists());

    install(&["--version", "v1.0.0"]).ok();
    assert_has(&site.installed(&["--version"]).ok(), "1.0.0");
}
