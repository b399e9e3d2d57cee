//! Asking for what was missed.

use copilotd_sdk::chat::{Chat, Host, Message};
use copilotd_testkit::wait;

use super::scene::Scene;

on_both_platforms!(
    missed_messages_equal_the_pushed_ones,
    old_posts_that_changed_are_not_missed,
    a_long_gap_is_read_completely,
    a_named_thread_is_read_however_old,
);

/// A time later than every message so far, which has come.
fn later<P: Chat>(scene: &Scene<P>) -> u64 {
    let time = scene.missed(0, &[]).last().unwrap().time + 1;
    wait::until("the clock to get there", || (scene.host.now() >= time).then_some(time))
}

fn ids(messages: Vec<Message>) -> Vec<String> {
    messages.into_iter().map(|message| message.id).collect()
}

fn missed_messages_equal_the_pushed_ones<P: Chat>() {
    let scene = Scene::<P>::new();
    let old = scene.say(None, "old");
    later(&scene);
    scene.server.set_page_size(2);
    let mut listener = scene.listen();
    let new = scene.say(None, &format!("{} a & b", scene.server.mention("copilot")));
    for thread in [&old, &new, &old, &old] {
        scene.say(Some(thread), "reply");
    }
    scene.server.say_in_thread_and_channel("maintainer", &scene.channel, &old, "twice");
    scene.server.say_with_file("maintainer", &scene.channel, "see", "a.txt", b"a");
    let pushed: Vec<Message> = (0..7).map(|_| listener.message()).collect();
    assert_eq!(scene.missed(pushed[0].time, &[]), pushed);
}

fn old_posts_that_changed_are_not_missed<P: Chat>() {
    let scene = Scene::<P>::new();
    let (server, channel) = (&scene.server, &scene.channel);
    let [edited, liked, gone] = ["edited", "liked", "gone"].map(|text| scene.say(None, text));
    let since = later(&scene);
    server.edit(channel, &edited, "again");
    server.react("maintainer", channel, &liked, "+1");
    scene.say(Some(&gone), "withdrawn");
    server.delete(channel, &gone);
    let new = scene.say(None, "new");
    assert_eq!(ids(scene.missed(since, &[gone, edited])), [new]);
}

fn a_long_gap_is_read_completely<P: Chat>() {
    let scene = Scene::<P>::new();
    scene.say(None, "old");
    let since = later(&scene);
    let said: Vec<String> = (0..1050).map(|_| scene.say(None, "new")).collect();
    assert_eq!(ids(scene.missed(since, &[])), said);
}

fn a_named_thread_is_read_however_old<P: Chat>() {
    let scene = Scene::<P>::new();
    let roots: Vec<String> = (0..250).map(|_| scene.say(None, "old")).collect();
    let since = later(&scene);
    let reply = scene.say(Some(&roots[0]), "new");
    assert_eq!(ids(scene.missed(since, &roots[..1])), [reply]);
}
