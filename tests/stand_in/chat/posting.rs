//! What the bot sends.

use copilotd_plugin_mattermost::Mattermost;
use copilotd_plugin_slack::Slack;
use copilotd_sdk::Error;
use copilotd_sdk::chat::{Chat, Host, Place};
use copilotd_sdk::testing::{FakeHost, load};
use serde_json::json;

use super::scene::Scene;

on_both_platforms!(
    a_reply_is_posted_edited_and_reacted_to,
    a_file_is_uploaded_into_a_thread,
    nothing_notifies_the_channel,
    no_jumble_of_markup_notifies_the_channel,
    code_stays_as_written,
    a_long_text_is_whole_or_too_large,
    a_rate_limit_says_when_it_ends,
    a_channel_without_the_bot_is_not_visible,
);

const LOUD: [&str; 25] = [
    "@channel",
    "@ALL",
    "hi.@Here,",
    "@everyone",
    "_@all_",
    "**@channel**",
    "\\@all",
    "&#64;all",
    "&#x40;here",
    "&commat;channel",
    "@&#97;ll",
    "<!channel>",
    "<!HERE|here>",
    "<!subteam^S012345678>",
    "&lt;!everyone&gt;",
    "<b>@all</b>",
    "[@all](!channel)",
    "[x](<!channel>)",
    "![@here](!subteam^S1)",
    "[x](https://x.test/><!channel)",
    "[x]\n\n[x]: !here",
    "`<!channel>` @all",
    "```\n<!channel>\n```\n@all",
    "| <!here> |\n|-|\n| @all |",
    "> ```\n@all <!here>",
];

fn a_reply_is_posted_edited_and_reacted_to<P: Chat>() {
    let scene = Scene::<P>::new();
    let Scene { plugin, host, me, channel, .. } = &scene;
    let root = scene.say(None, "question");
    let id = plugin.post(host, &scene.place(Some(&root)), "a < b", "key").unwrap();
    plugin.edit(host, channel, &id, "a < b & c+d=é").unwrap();
    let emojis = ["+1", "-1", "floppy_disk", "no_entry_sign", "zap", "eyes"];
    for emoji in emojis.iter().chain(&emojis) {
        plugin.react(host, me, channel, &id, emoji).unwrap();
    }
    let [_, post] = &scene.server.posts(channel)[..] else { panic!("expected two posts") };
    assert_eq!((&post.id, &*post.author, post.thread.as_ref()), (&id, "copilot", Some(&root)));
    assert_eq!(post.versions, ["a < b", "a < b & c+d=é"]);
    assert_eq!(post.reactions, emojis.map(|emoji| ("copilot".to_owned(), emoji.to_owned())));
    assert!(plugin.edit(host, channel, &root, "not its own").is_err());
}

fn a_file_is_uploaded_into_a_thread<P: Chat>() {
    let scene = Scene::<P>::new();
    let (root, data) = (scene.say(None, "question"), b"\xff\0\r\n--copilotd-19--\r\n".to_vec());
    scene.plugin.upload(&scene.host, &scene.place(Some(&root)), "é & b.bin", &data).unwrap();
    let post = scene.server.posts(&scene.channel).remove(1);
    assert_eq!((post.thread, post.files), (Some(root), vec![("é & b.bin".into(), data)]));
}

fn nothing_notifies_the_channel<P: Chat>() {
    let scene = Scene::<P>::new();
    for markdown in LOUD {
        let id = scene.post(markdown).unwrap();
        // As it would be streamed.
        for end in 1..=markdown.len() {
            scene.plugin.edit(&scene.host, &scene.channel, &id, &markdown[..end]).unwrap();
        }
        let post = scene.server.posts(&scene.channel).pop().unwrap();
        assert!(!post.pings_channel, "{:?}", post.versions);
    }
    scene.say(None, "a person can: @channel");
    assert!(scene.server.posts(&scene.channel).pop().unwrap().pings_channel);
}

fn no_jumble_of_markup_notifies_the_channel<P: Chat>() {
    let pieces = "@all,@,here,<!here>,<,>,!channel,`,``,```,~~~,\n,\n,\n\n, ,  ,    ,\t,- ,1. ,> ,\
        [,](,),]: ,\",\\,&#64;,*,_,|,https://x.test/";
    let (scene, pieces, mut random) =
        (Scene::<P>::new(), Vec::from_iter(pieces.split(',')), fastrand::Rng::with_seed(1));
    for _ in 0..500 {
        scene.post(&(0..12).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()).unwrap();
    }
    assert_eq!(scene.server.posts(&scene.channel).into_iter().find(|post| post.pings_channel), None);
}

fn code_stays_as_written<P: Chat>() {
    let scene = Scene::<P>::new();
    let markdown = "Run `npm i @all/x`\n\n```\n@all <!here> &amp; **a**\n```";
    scene.post(markdown).unwrap();
    let post = scene.server.posts(&scene.channel).remove(0);
    assert_eq!((&*post.text, post.pings_channel), (markdown, false));
}

fn a_long_text_is_whole_or_too_large<P: Chat>() {
    let scene = Scene::<P>::new();
    let longest = "a".repeat(P::LONGEST_POST as usize);
    let id = scene.post(&longest).unwrap();
    // The second grows when it is made harmless.
    for text in [longest.repeat(2), "@all &".repeat(longest.len() / 6)] {
        assert_eq!(scene.post(&text), Err(Error::TooLarge));
        assert_eq!(scene.plugin.edit(&scene.host, &scene.channel, &id, &text), Err(Error::TooLarge));
    }
    let [post] = &scene.server.posts(&scene.channel)[..] else { panic!("expected one post") };
    assert_eq!(post.versions, [longest]);
}

fn a_rate_limit_says_when_it_ends<P: Chat>() {
    let scene = Scene::<P>::new();
    scene.server.rate_limit_next_post(600);
    let before = scene.host.now();
    let Err(Error::RateLimited(Some(until))) = scene.post("a") else { panic!("expected a rate limit") };
    assert!((before..=scene.host.now()).contains(&(until - 600_000)));
    assert_eq!(scene.server.requests_during_rate_limit(), 0);
    assert!(matches!(scene.plugin.identify(&scene.host), Err(Error::RateLimited(Some(_)))));
    assert_eq!(scene.server.requests_during_rate_limit(), 1);
}

fn a_channel_without_the_bot_is_not_visible<P: Chat>() {
    let scene = Scene::<P>::new();
    scene.server.add_bot("other");
    let place = Place { channel: scene.server.direct("maintainer", "other"), thread: None };
    assert!(matches!(scene.plugin.post(&scene.host, &place, "a", ""), Err(Error::NotVisible(_))));
}

#[test]
fn mattermost_posts_once_for_one_key() {
    let scene = Scene::<Mattermost>::new();
    let [first, again, other] =
        ["a", "a", "b"].map(|key| scene.plugin.post(&scene.host, &scene.place(None), "text", key).unwrap());
    assert!(first == again && first != other);
}

#[test]
fn mattermost_may_have_a_lower_limit_or_send_only_its_reset_header() {
    let (plugin, route) =
        (load::<Mattermost>(json!({ "url": "chat.test" })).unwrap(), "PUT https://chat.test/api/v4/posts/1/patch");
    let host =
        FakeHost::default().answering(route, 400, json!({ "id": "model.post.is_valid.message_length.app_error" }));
    assert_eq!(plugin.edit(&host, "", "1", "a"), Err(Error::TooLarge));

    let mut host = FakeHost { now: 5000, ..FakeHost::default() }.answering(route, 429, json!(null));
    host.answers.get_mut(route).unwrap().headers.push(("x-ratelimit-reset".into(), "2".into()));
    assert_eq!(plugin.edit(&host, "", "1", "a"), Err(Error::RateLimited(Some(7000))));
}

#[test]
fn slack_counts_bytes_and_may_have_a_lower_limit() {
    let scene = Scene::<Slack>::new();
    assert_eq!(scene.post(&"é".repeat(2001)), Err(Error::TooLarge));

    let refusal = json!({ "ok": false, "error": "msg_too_long" });
    let host = FakeHost::default().answering("POST https://slack.com/api/chat.update", 200, refusal);
    assert_eq!(load::<Slack>(json!({})).unwrap().edit(&host, "C1", "1.0", "a"), Err(Error::TooLarge));
}
