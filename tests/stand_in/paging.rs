//! Long lists, and lists that change between two pages.

use copilotd_testkit::github::{GitHub, On};

use crate::support::{Api, REPO, github, open_issue};

fn all_pages(github: &GitHub, path: &str, field: &str) -> Vec<Vec<u64>> {
    let api = Api::of(github, "operator");
    let pages = std::iter::successors(Some(api.get(path)), |page| Some(api.get(page.next_page()?)));
    pages.map(|page| page.column(field)).collect()
}

fn list_while_the_newest_issue_closes(offset_paging: bool) -> Vec<Vec<u64>> {
    let github = github();
    github.set_offset_paging(offset_paging);
    for _ in 0..5 {
        open_issue(&github);
    }
    github.before(On::api().containing("/repositories/ page=2"), |github| github.close(REPO, 5));
    all_pages(&github, "/repos/acme/app/issues?per_page=2", "number")
}

#[test]
fn cursors_lose_no_row_when_the_list_shifts() {
    assert_eq!(list_while_the_newest_issue_closes(false), [vec![5, 4], vec![3, 2], vec![1]]);
}

#[test]
fn offsets_lose_a_row_when_the_list_shifts() {
    assert_eq!(list_while_the_newest_issue_closes(true), [[5, 4], [2, 1]]);
}

#[test]
fn later_pages_keep_the_filter_and_the_order() {
    let github = github();
    for _ in 0..3 {
        open_issue(&github);
    }
    github.close(REPO, 2);
    github.comment(REPO, 1, "maintainer", "Moves it to the end");
    let pages = all_pages(&github, "/repos/acme/app/issues?state=all&sort=updated&direction=asc&per_page=1", "number");
    assert_eq!(pages, [[3], [2], [1]]);
}

#[test]
fn a_page_has_30_rows_unless_asked_and_never_more_than_100() {
    let github = github();
    let issue = open_issue(&github);
    let ids: Vec<_> = (0..131).map(|_| github.comment(REPO, issue, "maintainer", "Again")).collect();
    for (query, sizes) in [("", vec![30, 30, 30, 30, 11]), ("?per_page=500", vec![100, 31])] {
        let pages = all_pages(&github, &format!("/repos/acme/app/issues/1/comments{query}"), "id");
        assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), sizes);
        assert_eq!(pages.concat(), ids);
    }
}
