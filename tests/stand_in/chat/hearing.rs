//! What arrives over the socket.

use copilotd_plugin_slack::Slack;
use copilotd_sdk::Error;
use copilotd_sdk::chat::{Chat, Event, Host, Reaction};
use copilotd_sdk::testing::{FakeHost, load};
use copilotd_testkit::chat::Platform;
use copilotd_testkit::wait;
use serde_json::json;

use super::scene::Scene;

on_both_platforms!(
    a_message_arrives_as_it_was_typed,
    only_the_bots_own_name_is_a_mention,
    a_group_conversation_is_not_direct,
    only_new_messages_of_people_count,
    reactions_have_plain_names,
    a_file_is_downloaded,
    an_outage_closes_the_socket_and_is_not_replayed,
);

fn a_message_arrives_as_it_was_typed<P: Chat>() {
    let scene = Scene::<P>::new();
    let (mut listener, before) = (scene.listen(), scene.host.now());
    let text = "is a < b && \"é\" &lt; in https://x.test/?a&b or www.x.test";
    let root = scene.say(None, text);
    let message = listener.message();
    assert_eq!((&message.id, &*message.text, &message.user_id), (&root, text, &scene.maintainer));
    assert_eq!((message.place, message.mentions_me, message.is_direct), (scene.place(None), false, false));
    assert!((before..scene.host.now() + 1000).contains(&message.time));

    let replies =
        [scene.say(Some(&root), "a"), scene.server.say_in_thread_and_channel("maintainer", &scene.channel, &root, "b")];
    for reply in replies {
        let message = listener.message();
        assert_eq!((message.id, message.place), (reply, scene.place(Some(&root))));
    }
}

fn only_the_bots_own_name_is_a_mention<P: Chat>() {
    let scene = Scene::<P>::new();
    scene.server.add_bot("copilot-staging");
    let mut listener = scene.listen();
    scene.say(None, &format!("{}, /status", scene.server.mention("copilot")));
    let message = listener.message();
    assert_eq!((&*message.text, message.mentions_me), ("/status", true));
    scene.say(None, &format!("{} @channel /status", scene.server.mention("copilot-staging")));
    assert!(!listener.message().mentions_me);
}

fn a_group_conversation_is_not_direct<P: Chat>() {
    let scene = Scene::<P>::new();
    let (server, mut listener) = (&scene.server, scene.listen());
    server.add_user("stranger");
    for (channel, is_direct) in
        [(server.direct("maintainer", "copilot"), true), (server.group(&["maintainer", "stranger", "copilot"]), false)]
    {
        server.say("maintainer", &channel, None, "hello");
        let message = listener.message();
        assert_eq!(message.is_direct, is_direct);
        assert_eq!(scene.plugin.missed(&scene.host, &scene.me, &channel, 0, &[]), Ok(vec![message]));
    }
}

fn only_new_messages_of_people_count<P: Chat>() {
    let scene = Scene::<P>::new();
    let (server, channel, first) = (&scene.server, &scene.channel, scene.say(None, "first"));
    let mut listener = scene.listen();
    server.add_bot("other");
    server.say("other", channel, None, "from a bot");
    server.say_as_webhook("maintainer", channel, "from a webhook");
    server.announce_joining("maintainer", channel);
    server.edit(channel, &first, "edited");
    scene.post("its own").unwrap();
    scene.plugin.react(&scene.host, &scene.me, channel, &first, "eyes").unwrap();
    let last = scene.say(None, "last");
    assert_eq!(listener.message().id, last);
    assert_eq!(scene.missed(0, &[]).into_iter().map(|message| message.id).collect::<Vec<_>>(), [first, last]);
}

fn reactions_have_plain_names<P: Chat>() {
    let scene = Scene::<P>::new();
    let (post, mut listener) = (scene.post("May I?").unwrap(), scene.listen());
    let toned = if scene.platform == Platform::Slack { "+1::skin-tone-3" } else { "+1_medium_light_skin_tone" };
    for (sent, emoji) in [("thumbsup", "+1"), ("thumbsdown", "-1"), (toned, "+1"), ("no_entry_sign", "no_entry_sign")] {
        scene.server.react("maintainer", &scene.channel, &post, sent);
        let (channel, user_id) = (scene.channel.clone(), scene.maintainer.clone());
        assert_eq!(
            listener.event(),
            Event::Reaction(Reaction { channel, post: post.clone(), user_id, emoji: emoji.into() })
        );
    }
}

fn a_file_is_downloaded<P: Chat>() {
    let scene = Scene::<P>::new();
    let mut listener = scene.listen();
    scene.server.say_with_file("maintainer", &scene.channel, "", "a b.png", &[0, 255, 10]);
    let [file] = &listener.message().attachments[..] else { panic!("expected one file") };
    assert_eq!((&*file.name, file.size), ("a b.png", Some(3)));
    assert_eq!(scene.plugin.download(&scene.host, &file.id), Ok(vec![0, 255, 10]));
    for id in ["../users/me".into(), format!("{}?", file.id), format!("x&file={}", file.id)] {
        assert!(matches!(scene.plugin.download(&scene.host, &id), Err(Error::NotVisible(_))), "{id}");
    }
}

fn an_outage_closes_the_socket_and_is_not_replayed<P: Chat>() {
    let scene = Scene::<P>::new();
    let mut listener = scene.listen();
    assert!(scene.server.is_connected("copilot"));
    scene.server.set_down(true);
    scene.say(None, "unheard");
    assert!(listener.socket.read().is_err() && !scene.server.is_connected("copilot"));
    assert!(matches!(scene.post("lost"), Err(Error::Transient(_))));

    scene.server.set_down(false);
    let mut listener = scene.listen();
    scene.say(None, "heard");
    assert_eq!(listener.message().text, "heard");
    assert_eq!(scene.server.connection_attempts(), 3);
    drop(listener);
    wait::until("the server to notice", || (!scene.server.is_connected("copilot")).then_some(()));
}

#[test]
fn slack_gets_every_envelope_acknowledged_and_may_ask_to_reconnect() {
    let scene = Scene::<Slack>::new();
    let mut listener = scene.listen();
    scene.post("of no interest").unwrap();
    scene.say(None, "of interest");
    assert_eq!(scene.server.unacknowledged(), 2);
    listener.message();
    wait::until("the acknowledgements", || (scene.server.unacknowledged() == 0).then_some(()));
    scene.server.ask_to_reconnect();
    assert_eq!(listener.event(), Event::Reconnect);
}

#[test]
fn slack_fetches_no_external_file() {
    let info = json!({ "ok": true, "file": {"url_private": "https://slack.com/api/users.list"} });
    let host = FakeHost::default().answering("POST https://slack.com/api/files.info", 200, info);
    assert!(matches!(load::<Slack>(json!({})).unwrap().download(&host, "F1"), Err(Error::Rejected(_))));
    assert_eq!(host.requests.borrow().len(), 1);
}
