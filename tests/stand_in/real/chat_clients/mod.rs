//! The official clients against the stand-ins, and the plugins' requests against those of the clients.
//!
//! Two servers start alike, so they hand out the same ids. A plugin uses one, and a script the other.

use std::process::Command;

use copilotd_plugin_mattermost::Mattermost;
use copilotd_plugin_slack::Slack;
use copilotd_sdk::chat::{Channels, Chat};
use copilotd_testkit::chat::Platform;
use copilotd_testkit::{real, wait};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::chat::scene::Scene;
use crate::support::{isolated, succeed};

/// Mattermost's client spells out these defaults.
const DEFAULTS: [(&str, &str); 4] = [
    ("skipFetchThreads", "false"),
    ("collapsedThreads", "false"),
    ("collapsedThreadsExtended", "false"),
    ("post_root_id", ""),
];

struct Prepared<P> {
    scene: Scene<P>,
    root: String,
    newcomer: String,
    busy_channel: String,
}

fn prepared<P: Channels>() -> Prepared<P> {
    let mut scene = Scene::<P>::new();
    let (server, newcomer) = (&scene.server, scene.server.add_user("newcomer"));
    server.remove_from_team("newcomer");
    server.direct("maintainer", "copilot");
    let root = server.say_with_file("maintainer", &scene.channel, "question", "a.txt", b"attached");
    let busy_channel = server.add_channel("busy");
    if scene.platform == Platform::Mattermost {
        (0..1000).for_each(|_| drop(server.say("maintainer", &busy_channel, None, "chatter")));
    }
    server.set_page_size(2);
    let own = std::mem::replace(&mut scene.host.credentials, scene.server.add_bot("other"));
    scene.plugin.create_channel(&scene.host, "taken", false, &[]).unwrap();
    scene.host.credentials = own;
    Prepared { scene, root, newcomer, busy_channel }
}

/// Reaches every endpoint that the plugin knows.
fn use_everything<P: Channels>(Prepared { scene, root, newcomer, busy_channel }: &Prepared<P>) {
    let Scene { plugin, host, me, channel, .. } = scene;
    plugin.identify(host).unwrap();
    plugin.connect(host).unwrap();
    plugin.direct_channels(host, me).unwrap();
    plugin.find_user(host, newcomer).unwrap();
    plugin.find_user(host, "newcomer").unwrap();
    let post = plugin.post(host, &scene.place(Some(root)), "a + é", "key").unwrap();
    plugin.edit(host, channel, &post, "b = c").unwrap();
    plugin.react(host, me, channel, &post, "+1").unwrap();
    plugin.download(host, &scene.missed(5000, &[])[0].attachments[0].id).unwrap();
    plugin.missed(host, me, busy_channel, 5000, &[]).unwrap();
    plugin.upload(host, &scene.place(Some(root)), "b.txt", b"uploaded").unwrap();
    plugin.create_channel(host, "app", true, std::slice::from_ref(newcomer)).unwrap();
    plugin.create_channel(host, "taken", false, &[]).unwrap();
}

/// With post ids replaced by their positions, since Slack's are times.
fn requests<P: Chat>(scene: &Scene<P>) -> Vec<String> {
    let posts = scene.server.posts(&scene.channel);
    let described = scene.server.requests().into_iter().map(|request| {
        let mut parameters = request.parameters();
        // Slack takes the bytes of a file bare or in a form, and its client chooses the form.
        if request.path.starts_with("/upload/") {
            let bare = json!(String::from_utf8_lossy(&request.body));
            parameters = json!({ "bytes": parameters["body"].get("content").unwrap_or(&bare) });
        }
        let fields = parameters.as_object_mut().unwrap();
        fields.retain(|name, value| !DEFAULTS.iter().any(|default| name == default.0 && value == default.1));
        fields.sort_keys();
        let line = format!("{} {} {parameters}", request.method, request.path);
        posts.iter().enumerate().fold(line, |line, (index, post)| line.replace(&post.id, &format!("post-{index}")))
    });
    described.collect()
}

fn home() -> TempDir {
    let home = tempdir().unwrap();
    std::fs::write(home.path().join("mattermost.cjs"), include_str!("mattermost.cjs")).unwrap();
    std::fs::write(home.path().join("slack.cjs"), include_str!("slack.cjs")).unwrap();
    home
}

fn node<P: Chat>(home: &TempDir, scene: &Scene<P>, task: &str, mut given: Value) -> Command {
    given["url"] = scene.server.settings()["url"].clone();
    given["channel"] = json!(scene.channel);
    given.as_object_mut().unwrap().extend(scene.host.credentials.as_object().unwrap().clone());
    let mut node = isolated("node", home.path());
    node.env("NODE_PATH", real::node_modules());
    node.args(["--experimental-websocket", &format!("{}.cjs", P::NAME), task, &given.to_string()]);
    node
}

fn sends_what_the_official_client_sends<P: Channels>() {
    let (ours, Prepared { scene, root, newcomer, busy_channel }) = (prepared::<P>(), prepared::<P>());
    use_everything(&ours);
    succeed(&mut node(
        &home(),
        &scene,
        "everything",
        json!({ "root": root, "newcomer": newcomer, "busy": busy_channel }),
    ));

    let (sent, expected) = (requests(&ours.scene), requests(&scene));
    sent.iter().zip(&expected).for_each(|(sent, expected)| assert_eq!(sent, expected));
    assert_eq!(sent.len(), expected.len());
    let [_, reply, upload] = &scene.server.posts(&scene.channel)[..] else { panic!("expected three posts") };
    assert_eq!((&reply.versions[..], &reply.thread), (&["a + é".into(), "b = c".into()][..], &Some(root)));
    assert_eq!(upload.files, [("b.txt".into(), b"uploaded".into())]);
}

fn is_heard_by_the_official_client<P: Chat>() {
    let (scene, home) = (Scene::<P>::new(), home());
    let mut node = node(&home, &scene, "listen", json!({}));
    let client = std::thread::spawn(move || succeed(&mut node));
    wait::until("the client to connect", || {
        (scene.server.is_connected("copilot") || client.is_finished()).then_some(())
    });
    let post = scene.say(None, "hello");
    scene.server.react("maintainer", &scene.channel, &post, "eyes");

    let heard: Value = serde_json::from_str(client.join().unwrap().lines().last().unwrap()).unwrap();
    let Scene { channel, maintainer, .. } = &scene;
    assert_eq!(heard, json!([[channel, post, maintainer, "hello"], [channel, post, maintainer, "eyes"]]));
    wait::until("the acknowledgements", || (scene.server.unacknowledged() == 0).then_some(()));
    assert_eq!(scene.server.connection_attempts(), 1);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_mattermost_plugin_sends_what_the_official_client_sends() {
    sends_what_the_official_client_sends::<Mattermost>();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_slack_plugin_sends_what_the_official_client_sends() {
    sends_what_the_official_client_sends::<Slack>();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_mattermost_stand_in_is_heard_by_the_official_client() {
    is_heard_by_the_official_client::<Mattermost>();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_slack_stand_in_is_heard_by_the_official_client() {
    is_heard_by_the_official_client::<Slack>();
}

/// The clients pass on whichever names they are given, so only their types can say that a name is wrong.
#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn the_scripts_use_only_parameters_that_the_official_types_know() {
    let (home, modules) = (home(), real::node_modules());
    let options = json!({
        "checkJs": true, "allowJs": true, "noEmit": true, "skipLibCheck": true, "module": "node16", "target": "es2022",
        "paths": {"*": [modules.join("*")]}, "typeRoots": [modules.join("@types")], "types": ["node"],
        // Or a client that was not found would pass as `any`.
        "noImplicitAny": true,
    });
    std::fs::write(home.path().join("tsconfig.json"), json!({ "compilerOptions": options }).to_string()).unwrap();
    assert_eq!(succeed(isolated("node", home.path()).arg(modules.join("typescript/bin/tsc"))), "");
}
