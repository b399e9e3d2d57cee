//! Settings, tokens, users and channels.

use copilotd_plugin_mattermost::Mattermost;
use copilotd_plugin_slack::Slack;
use copilotd_sdk::chat::{Channels, Chat, User};
use copilotd_sdk::testing::{FakeHost, load};
use copilotd_sdk::{Error, Plugin};
use copilotd_testkit::chat::{ChatServer, Platform};
use serde_json::{Value, json};

use super::host::NativeHost;
use super::scene::Scene;

on_both_platforms!(
    a_misspelt_setting_is_refused,
    the_token_decides_who_the_bot_is,
    a_user_is_found_by_id_or_present_handle,
    a_handle_shaped_like_an_id_is_never_found,
    only_conversations_with_one_person_are_direct,
    a_channel_is_made_once_and_filled,
    a_channel_that_the_bot_is_not_in_is_joined,
);

fn a_misspelt_setting_is_refused<P: Chat>() {
    let complaint = load::<P>(json!({ "url": "https://chat.test", "uri": "" })).err().unwrap();
    assert!(complaint.contains("`uri` is not a known setting"), "{complaint}");
    assert!(serde_json::from_str::<Value>(P::SETTINGS_SCHEMA).unwrap()["properties"]["token"].is_object());
}

fn the_token_decides_who_the_bot_is<P: Chat>() {
    let mut scene = Scene::<P>::new();
    assert_eq!(scene.plugin.identify(&scene.host), Ok(scene.me.clone()));
    scene.host.credentials["token"] = json!("revoked");
    assert!(matches!(scene.plugin.identify(&scene.host), Err(Error::Unauthorised(_))));
}

fn a_user_is_found_by_id_or_present_handle<P: Chat>() {
    let scene = Scene::<P>::new();
    let find = |text: &str| scene.plugin.find_user(&scene.host, text);
    scene.server.set_page_size(1);
    scene.server.rename_user("maintainer", "web.master");
    for text in [&scene.maintainer, "web.master", "@Web.Master"] {
        assert_eq!(find(text), Ok(Some(User { id: scene.maintainer.clone(), name: "web.master".into() })));
    }
    // The first is still the display name.
    for text in ["maintainer", "me", "../me", "..", "web.master?", ""] {
        assert_eq!(find(text), Ok(None), "{text}");
    }
    scene.server.set_down(true);
    assert!(matches!(find("stranger"), Err(Error::Transient(_))));
}

fn a_handle_shaped_like_an_id_is_never_found<P: Chat>() {
    let scene = Scene::<P>::new();
    let unused = format!("{}zz", &scene.maintainer[..scene.maintainer.len() - 2]);
    for (id, owner) in [(&scene.maintainer, Some("maintainer")), (&unused, None)] {
        scene.server.add_user(&id.to_lowercase());
        for text in [id.to_lowercase(), id.to_uppercase(), format!("@{id}")] {
            assert_eq!(scene.plugin.find_user(&scene.host, &text).unwrap().map(|user| user.name).as_deref(), owner);
        }
    }
}

fn only_conversations_with_one_person_are_direct<P: Chat>() {
    let scene = Scene::<P>::new();
    scene.server.set_page_size(1);
    scene.server.add_user("stranger");
    scene.server.group(&["maintainer", "stranger", "copilot"]);
    let direct = ["maintainer", "stranger"].map(|user| scene.server.direct(user, "copilot"));
    assert_eq!(scene.plugin.direct_channels(&scene.host, &scene.me).unwrap(), direct);
}

fn a_channel_is_made_once_and_filled<P: Channels>() {
    let Scene { plugin, host, server, maintainer, .. } = &Scene::<P>::new();
    server.set_page_size(1);
    let members = [maintainer.clone(), server.add_user("newcomer")];
    server.add_user("stranger");
    server.remove_from_team("newcomer");
    let channel = plugin.create_channel(host, "My App", true, &members[..1]).unwrap();
    assert_eq!(plugin.create_channel(host, "My App", true, &members), Ok(channel.clone()));
    assert_eq!(server.channel_named("my-app"), Some(channel.clone()));
    assert_eq!(server.members(&channel), ["copilot", "maintainer", "newcomer"]);
    assert!(server.is_private(&channel));
}

fn a_channel_that_the_bot_is_not_in_is_joined<P: Channels>() {
    let Scene { plugin, host, server, .. } = &Scene::<P>::new();
    let other = NativeHost::new(P::capabilities(), server.settings(), server.add_bot("other"));
    let channel = plugin.create_channel(&other, "app", false, &[]).unwrap();
    assert_eq!(plugin.create_channel(host, "app", false, &[]), Ok(channel.clone()));
    assert_eq!(server.members(&channel), ["copilot", "other"]);
}

#[test]
fn mattermost_may_be_under_a_path() {
    let plugin: Mattermost = load(json!({ "url": "https://chat.test/team/" })).unwrap();
    let me = json!({ "id": "1", "username": "copilot" });
    let host = FakeHost::default().answering("GET https://chat.test/team/api/v4/users/me", 200, me);
    assert_eq!(plugin.identify(&host).unwrap().name, "copilot");
    assert_eq!(plugin.connect(&host).unwrap().url, "wss://chat.test/team/api/v4/websocket");
    // This 404 is not Mattermost's.
    assert!(matches!(plugin.find_user(&host, "maintainer"), Err(Error::NotVisible(_))));
}

#[test]
fn mattermost_makes_channels_in_the_named_team() {
    let scene = Scene::<Mattermost>::new();
    let in_team = |team| {
        let plugin: Mattermost = load(json!({ "url": scene.server.settings()["url"], "team": team })).unwrap();
        plugin.create_channel(&scene.host, "app", false, &[])
    };
    assert!(matches!(in_team("other"), Err(Error::BadSettings(said)) if said.contains("`other`")));
    assert_eq!(in_team("acme").unwrap(), scene.server.channel_named("app").unwrap());
}

#[test]
fn a_mattermost_bot_may_be_in_no_channel() {
    let server = ChatServer::start(Platform::Mattermost);
    let host = NativeHost::new(Mattermost::capabilities(), server.settings(), server.add_bot("copilot"));
    let plugin: Mattermost = load(server.settings()).unwrap();
    assert_eq!(plugin.direct_channels(&host, &plugin.identify(&host).unwrap()), Ok(Vec::new()));
}

#[test]
fn slack_says_which_token_or_scope_is_wrong() {
    let mut scene = Scene::<Slack>::new();
    scene.host.credentials["appToken"] = scene.host.credentials["token"].clone();
    assert!(matches!(scene.plugin.connect(&scene.host), Err(Error::Unauthorised(said)) if said.contains("`appToken`")));

    let refusal = json!({ "ok": false, "error": "missing_scope", "needed": "users:read" });
    let host = FakeHost::default()
        .answering("POST https://slack.com/api/auth.test", 200, json!({ "ok": true }))
        .answering("POST https://slack.com/api/users.list", 200, refusal);
    let found = load::<Slack>(json!({})).unwrap().find_user(&host, "maintainer");
    assert!(matches!(found, Err(Error::Rejected(said)) if said.contains("users:read")));
}
