//! Which links are looked at for files, and how those files reach the agent.

use copilotd_core::*;

use crate::scenario::*;

fn with_task(body: &str) -> Scenario {
    let mut it = Scenario::queued();
    it.session.task.text.body = body.into();
    it
}

/// The download of `/uploads/NAME`.
fn upload(name: &str) -> Attachment {
    Attachment { link: format!("/uploads/{name}"), file: Ok(AttachedFile { path: format!("files/{name}"), bytes: 1 }) }
}

#[test]
fn links_are_found_in_markdown_html_and_prose_but_not_in_code_or_hidden_text() {
    for (body, links) in [
        ("[log](/a.txt) and ![shot](/b.png)", &["/a.txt", "/b.png"][..]),
        ("![shot][1]\n\n[1]: /a.png\n[2]: /unused.png", &["/a.png"]),
        ("<img src=\"/a.png\">\n\nOr <img src='/b.png'> here.", &["/a.png", "/b.png"]),
        (
            "See https://example.com/a_b_c.png, (or /b.png) or /c.png.",
            &["https://example.com/a_b_c.png", "/b.png", "/c.png"],
        ),
        ("/a.png\n\n```\n/in/code\n```\n\n`/in/span` /b.png", &["/a.png", "/b.png"]),
        ("Nothing here. <!-- /hidden.png -->", &[]),
    ] {
        assert_eq!(with_task(body).session.links(), links, "{body}");
    }
}

#[test]
fn the_links_of_trusted_comments_follow_the_tasks_and_each_is_listed_once() {
    let mut it = with_task("/a.png /a.png");
    it.hear("/outsider.png", TrustVerdict::Deny);
    it.hear("/b.png /a.png", TrustVerdict::Allow);
    assert_eq!(it.session.links(), ["/a.png", "/b.png"]);
}

#[test]
fn only_the_first_500_links_are_looked_at() {
    let all: Vec<String> = (0..501).map(|number| format!("/{number}")).collect();
    assert_eq!(with_task(&all.join(" ")).session.links(), all[..500]);
}

#[test]
fn the_size_limits_are_those_in_the_manual() {
    assert_eq!([Attachment::MAX_BYTES, Attachment::MAX_TOTAL_BYTES], [10_485_760, 52_428_800]);
}

#[test]
fn a_prompt_names_each_file_of_its_text_or_why_there_is_none() {
    let mut it = with_task("/uploads/a.log /uploads/big.zip");
    let too_large = Attachment { file: Err("it is too large".into()), ..upload("big.zip") };
    it.ready.attachments = vec![upload("a.log"), too_large, upload("earlier.png")];
    let prompt = it.launch().prompt;
    let list =
        "\n\n- /uploads/a.log is the file `files/a.log`\n- /uploads/big.zip could not be had: it is too large\n\n";
    assert!(prompt.contains("## Attachments") && prompt.contains(list), "{prompt}");
    assert!(!Scenario::queued().launch().prompt.contains("## Attachments"));
}

#[test]
fn a_conversation_is_given_each_image_once_and_its_replacement_gets_the_tasks_again() {
    for (is_lost, images) in [(false, &["files/new.jpg"][..]), (true, &["files/task.PNG", "files/new.jpg"])] {
        let mut it = with_task("/uploads/task.PNG /uploads/a.log");
        it.ready.attachments = ["task.PNG", "a.log", "first.gif", "new.jpg"].map(upload).into();
        it.hear("/uploads/first.gif", TrustVerdict::Allow);
        assert_eq!(it.launch().images, ["files/task.PNG", "files/first.gif"]);
        it.sign_off(AgentSignal::Comment("Which one?".into()));
        it.hear("/uploads/new.jpg", TrustVerdict::Allow);
        it.session.conversation.agent.as_mut().unwrap().is_lost = is_lost;
        assert_eq!(it.launch().images, images);
    }
}

#[test]
fn a_comment_during_a_run_reaches_it_with_its_files() {
    for (channel, opening) in
        [(FeedbackChannel::Hook, "From copilotd: people"), (FeedbackChannel::HandIn, "nothing was handed in")]
    {
        let mut it = Scenario::running();
        it.hear("Like /uploads/a.png", TrustVerdict::Allow);
        let (run, links) = (it.session.latest_run().unwrap(), it.session.links());
        let told = it.apply(Fact::FeedbackTaken { run, channel, links, attachments: vec![upload("a.png")] });
        let told = told.refusal.unwrap();
        assert!(told.starts_with(opening) && told.contains("```text\nLike /uploads/a.png\n```"), "{told}");
        assert!(told.ends_with("- /uploads/a.png is the file `files/a.png`"), "{told}");
    }
}
