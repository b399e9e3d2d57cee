use copilotd_sdk::testing::{FakeHost, load};

use super::*;

fn events(post: Value) -> Vec<Event> {
    let chat: PlainChat = load(json!({ "url": "https://chat.test" })).unwrap();
    let frame = json!({ "event": "posted", "data": { "post": post.to_string() } }).to_string();
    chat.decode(&FakeHost::default(), &User { id: "1".into(), name: "bot".into() }, &frame).unwrap().events
}

#[test]
fn a_mention_is_noticed_and_removed() {
    let found = events(json!({ "user_id": "2", "message": "@bot hello" }));
    assert!(matches!(&found[..], [Event::Message(message)] if message.mentions_me && message.text == "hello"));
}

#[test]
fn a_webhook_is_not_heard() {
    assert_eq!(events(json!({ "user_id": "2", "message": "hello", "props": { "from_webhook": "true" } })), []);
}
