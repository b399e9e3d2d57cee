//! What a workspace says of its branch, and how a rescue is shown.

use copilotd_core::*;

use crate::scenario::*;

fn in_own_fork() -> Workspace {
    Workspace { own_fork: Some(Box::new(Fork { repo: "bot/app".into(), clone_url: String::new() })), ..workspace() }
}

#[test]
fn a_rescue_is_shown_with_its_size_from_a_megabyte_on() {
    for (kind, bytes, shown) in [
        (RescueKind::Ref, 999_999, "saved"),
        (RescueKind::Ref, 1_000_000, "saved (1 MB)"),
        (RescueKind::Folder, 250_000_000, "the folder saved (250 MB)"),
    ] {
        let rescue = Rescue { clone: "app".into(), reference: "saved".into(), kind, bytes, saved_at: Timestamp(0) };
        assert_eq!(rescue.description(), shown);
    }
}

#[test]
fn a_checkout_knows_where_it_pushes_also_once_it_is_off_the_disk() {
    for (checkout, is_on_disk) in [
        (Checkout::InUse(in_own_fork()), true),
        (Checkout::Discarded { workspace: in_own_fork(), reuse_branch: false }, true),
        (Checkout::Removed(in_own_fork()), false),
        (Checkout::Elsewhere(in_own_fork()), false),
    ] {
        assert_eq!(checkout.on_disk().is_some(), is_on_disk);
        assert_eq!(checkout.folder(), is_on_disk.then_some(in_own_fork().path.as_path()));
        assert_eq!(checkout.push_to(), Some("copilotd/issue-1"));
        assert_eq!(checkout.own_fork().unwrap().repo, "bot/app");
    }
    assert_eq!((Checkout::None.push_to(), Checkout::None.own_fork()), (None, None));
}

#[test]
fn a_pull_request_is_the_sessions_only_if_its_branch_and_its_repository_are_those_pushed_to() {
    let read_only = Workspace { work: BranchMode::ReadOnly, ..workspace() };
    let checkouts = [workspace(), in_own_fork(), read_only].map(Checkout::InUse);
    for (fork, branch, is_head) in [
        (None, "copilotd/issue-1", [true, false, false]),
        (None, "other", [false; 3]),
        (Some("Bot/App"), "copilotd/issue-1", [false, true, false]),
        (Some("bot/app"), "other", [false; 3]),
        (Some("stranger/app"), "copilotd/issue-1", [false; 3]),
    ] {
        let pull = PullRequest {
            id: "7".into(),
            state: PullRequestState::Open,
            branch: fork.is_none().then(|| branch.into()),
            in_fork: fork.map(|fork| (fork.into(), branch.into())),
            url: None,
            ends: None,
        };
        assert_eq!(checkouts.each_ref().map(|it| it.is_head_of(&pull)), is_head, "{fork:?} {branch}");
        assert!(!Checkout::None.is_head_of(&pull));
    }
}

#[test]
fn only_a_branch_that_is_never_pushed_is_reviewed_in_the_clone_against_its_base() {
    let local = |start| Workspace { start, work: BranchMode::Local { branch: "task".into() }, ..workspace() };
    assert_eq!(local(StartPoint::DefaultBranch("main".into())).local_review(), Some(("task", "main")));
    assert_eq!(local(StartPoint::Branch("release".into())).local_review(), Some(("task", "release")));
    assert_eq!(local(StartPoint::PullRequestHead("refs/pull/1/head".into())).local_review(), None);
    assert_eq!(workspace().local_review(), None);
}

#[test]
fn a_folder_has_its_name_on_any_operating_system() {
    for path in ["/code/app/issue-1", r"C:\code\app\issue-1", "issue-1"] {
        assert_eq!(Workspace { path: path.into(), ..workspace() }.folder_name(), "issue-1");
    }
}
