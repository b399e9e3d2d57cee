//! The daemon packs a clone after its sessions.

use super::outside;
use super::repository::URL;
use crate::support::disk::SmallDisk;
use crate::support::{REPO, World, until};

/// Each of these objects is in a pack of its own, and no ref reaches it.
const MANY_PACKS: &str =
    "for n in $(seq 51); do echo $n | git hash-object -w --stdin | git pack-objects -q .git/objects/pack/pack; done";
const MANY_LOOSE: &str =
    "mkdir ../blobs; for n in $(seq 1001); do echo $n >../blobs/$n; done; git hash-object -w ../blobs/*";

fn in_clone(world: &World, lines: &str) -> String {
    outside(world, &format!("cd src/acme/app; {lines}"))
}

fn is_packed(world: &World) -> bool {
    let counts = in_clone(world, "git count-objects -v");
    counts.starts_with("count: 0\n") && (1..=3).any(|packs| counts.contains(&format!("\npacks: {packs}\n")))
}

fn start_and_end_a_session(world: &World) {
    let number = world.open_issue();
    let run = world.next_run();
    world.forge.close(REPO, number);
    run.await_death();
    world.await_end(number);
}

#[test]
fn a_crowded_clone_of_any_kind_is_packed_after_a_session_and_loses_no_object() {
    let partial_upstream =
        format!("git remote add upstream {URL}; git fetch -q --filter=blob:none upstream; {MANY_PACKS}");
    for (kind, crowding) in [
        ("", MANY_PACKS),
        ("--depth=1", MANY_LOOSE),
        ("--filter=blob:none", MANY_PACKS),
        ("--reference=seed", MANY_PACKS),
        ("--origin=origin", &partial_upstream),
    ] {
        let mut world = World::new();
        for key in ["uploadpack.allowFilter", "uploadpack.allowAnySHA1InWant"] {
            world.git(&world.forge.bare_path(REPO), &["config", key, "true"]);
        }
        outside(&world, &format!("git clone -q {URL} seed; git -C seed gc -q; git clone -q {kind} {URL} src/acme/app"));
        in_clone(&world, &format!("{crowding}; git prune-packed; git config repack.writeBitmaps true"));
        in_clone(
            &world,
            "cd .git/objects/pack; touch tmp_pack_new; touch -t 202001010000 tmp_pack_old .tmp-1-pack-live",
        );
        let mut run = world.first_run();
        run.commit("fix.txt", "fixed");
        run.create_pull(&[]);
        drop(run);
        world.await_run_end(1);
        let listing = "git cat-file --batch-all-objects --batch-check";
        let before = in_clone(&world, listing);
        world.forge.close(REPO, 1);
        world.await_end(1);
        until("the packing", || is_packed(&world).then_some(()));

        let after = in_clone(&world, &format!("git fsck --no-dangling; {listing}"));
        assert_eq!(before.lines().find(|object| !after.contains(object)), None, "{kind}");
        let files = in_clone(&world, "cd .git; find objects/pack refs/remotes/origin/copilotd -type f || true");
        let count = |part: &str| files.matches(part).count();
        assert_eq!(["tmp_pack_new", "pack-live", "old", "refs/"].map(count), [1, 1, 0, 0], "{kind}: {files}");
        assert!(!world.log().contains("could not be packed"), "{}", world.log());
    }
}

#[test]
fn what_a_killed_packing_of_refs_has_left_stops_no_later_one() {
    let mut world = World::new();
    outside(&world, &format!("git clone -q {URL} src/acme/app"));
    in_clone(&world, &format!("{MANY_PACKS}; cd .git; touch -t 202001010000 packed-refs.lock packed-refs.new"));
    world.start();
    start_and_end_a_session(&world);
    until("the packing", || is_packed(&world).then_some(()));
}

#[test]
#[ignore = "mounts a disk, as root or with sudo: run `cargo xtask test-real`"]
fn packing_waits_for_room_and_does_not_fill_the_disk() {
    let mut world = World::new();
    let _disk = SmallDisk::over(world.path("src"), 40);
    outside(&world, &format!("git clone -q {URL} src/acme/app; head -c 30000000 /dev/zero >src/ballast"));
    in_clone(&world, &format!("{MANY_PACKS}; head -c 6000000 /dev/urandom | git hash-object -w --stdin"));
    world.start();
    start_and_end_a_session(&world);
    until("the warning", || world.log().contains("MB free; make room there").then_some(()));
    assert_eq!(in_clone(&world, "find .git/objects/pack -name 'tmp_*'"), "");

    outside(&world, "rm src/ballast");
    until("a later try", || {
        start_and_end_a_session(&world);
        is_packed(&world).then_some(())
    });
    world.stop(&[]);
}
