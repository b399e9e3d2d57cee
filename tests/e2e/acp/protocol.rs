//! A program that copilotd knows nothing about. It is a shell script, whose other end is the test.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::{REPO, World, assert_has, until};

struct Agent(BufReader<TcpStream>);

fn world() -> (World, TcpListener) {
    let (mut world, listener) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let relay =
        format!("exec 3<>/dev/tcp/127.0.0.1/{} 4<&0; cat <&3 & A=$!; cat <&4 >&3 & wait -n; kill $A", address.port());
    world.configure(|config| {
        config["sandbox"]["hosts"] = json!([address]);
        config["agents"]["other"] = json!({ "acp": ["bash", "-c", relay] });
        config["rules"]["Default"]["agent"] = json!("other");
    });
    world.open_issue();
    (world, listener)
}

impl Agent {
    fn started(listener: &TcpListener, capabilities: Value) -> Agent {
        let connection = until("the agent", || listener.accept().ok()).0;
        connection
            .set_nonblocking(false)
            .and_then(|()| connection.set_read_timeout(Some(std::time::Duration::from_secs(60))))
            .unwrap();
        let mut agent = Agent(BufReader::new(connection));
        let offer = agent.answer("initialize", json!({ "protocolVersion": 1, "agentCapabilities": capabilities }));
        assert!(offer["clientCapabilities"]["fs"].is_null() && offer["clientCapabilities"]["terminal"].is_null());
        agent
    }

    /// Also returns the prompt's request.
    fn prompted(listener: &TcpListener) -> (Agent, Value) {
        let mut agent = Agent::started(listener, json!({}));
        agent.answer("session/new", json!({ "sessionId": "s" }));
        let prompt = agent.expect("session/prompt");
        (agent, prompt)
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        writeln!(self.0.get_mut(), "{message}").unwrap();
    }

    fn next(&mut self) -> Value {
        serde_json::from_str(&(&mut self.0).lines().next().expect("a message").unwrap()).unwrap()
    }

    #[track_caller]
    fn expect(&mut self, method: &str) -> Value {
        let request = self.next();
        assert_eq!(request["method"], method);
        request
    }

    #[track_caller]
    fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.expect(method);
        self.send(json!({ "id": request["id"], "result": result }));
        request["params"].clone()
    }

    fn end_turn(&mut self, prompt: &Value) {
        self.send(json!({ "id": prompt["id"], "result": { "stopReason": "end_turn", "usage": { "totalTokens": 5 } } }));
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "id": "mine", "method": method, "params": params }));
        self.next()
    }
}

fn text_of(prompt: &Value) -> &str {
    prompt["params"]["prompt"][0]["text"].as_str().unwrap()
}

#[test]
fn it_gets_no_file_or_terminal_and_its_permissions_come_from_the_rule() {
    let (mut world, listener) = world();
    world.typed("rules update Default --allow-all-tools false").ok();
    world.start();
    let (mut agent, _) = Agent::prompted(&listener);
    for method in ["fs/read_text_file", "fs/write_text_file", "terminal/create"] {
        assert_eq!(agent.ask(method, json!({ "sessionId": "s", "path": "/etc/passwd" }))["error"]["code"], -32601);
    }
    let options = json!([{ "optionId": "yes", "kind": "allow_once" }, { "optionId": "no", "kind": "reject_once" }]);
    for (call, wanted) in [
        (json!({ "toolCallId": "a", "kind": "execute", "rawInput": { "command": "copilotd session pr" } }), "yes"),
        (json!({ "toolCallId": "b", "kind": "execute", "title": "copilotd session pr" }), "no"),
        (json!({ "toolCallId": "c", "kind": "edit" }), "no"),
    ] {
        let answer =
            agent.ask("session/request_permission", json!({ "sessionId": "s", "toolCall": call, "options": options }));
        assert_eq!(answer["result"]["outcome"]["optionId"], wanted, "{call}");
    }
}

#[test]
fn a_comment_is_its_next_prompt_and_it_is_reminded_three_times_and_then_begins_again_with_the_history() {
    let (mut world, listener) = world();
    world.start();
    let (mut agent, mut prompt) = Agent::prompted(&listener);
    world.forge.comment(REPO, 1, "maintainer", "Make it blue.");
    world.await_event(1, "feedback from maintainer");
    writeln!(agent.0.get_mut(), "Some banner").unwrap();
    for text in ["I am ", "done."] {
        let update = json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": text } });
        agent.send(json!({ "method": "session/update", "params": { "sessionId": "s", "update": update } }));
    }
    for wanted in ["Make it blue.", "have not told", "have not told", "have not told"] {
        agent.end_turn(&prompt);
        prompt = agent.expect("session/prompt");
        assert_has(text_of(&prompt), wanted);
    }
    agent.end_turn(&prompt);

    // It cannot load a conversation, which shows only once it is asked.
    let _unable = Agent::started(&listener, json!({}));
    let (_agent, prompt) = Agent::prompted(&listener);
    assert_has(text_of(&prompt), "Make it blue.");
    let info = world.await_event(1, "its last words: I am done.");
    assert_eq!([&info["retryCount"], &info["spent"]["tokens"]], [1, 25]);
    let transcript = world.typed("session logs acme/app#1 --run 1").ok();
    ["Some banner", "I am done.", "Make it blue."].iter().for_each(|part| assert_has(&transcript, part));
}

#[test]
fn a_stall_cancels_the_turn_and_the_retry_resumes_it() {
    let (mut world, listener) = world();
    world.typed("config --set stallTimeoutMinutes=0.05").ok();
    world.start();
    let (mut agent, prompt) = Agent::prompted(&listener);
    agent.expect("session/cancel");
    agent.send(json!({ "id": prompt["id"], "result": { "stopReason": "cancelled", "usage": { "totalTokens": 7 } } }));
    let mut agent = Agent::started(&listener, json!({ "sessionCapabilities": { "resume": {} } }));
    assert_eq!(agent.answer("session/resume", json!({}))["sessionId"], "s");
    assert_eq!(world.await_event(1, "it stalled")["spent"]["tokens"], 7);
}

#[test]
fn a_missing_login_pauses_the_agent_and_a_wrong_model_is_named() {
    let (mut world, listener) = world();
    world.typed("rules update Default --model nonsense").ok();
    world.start();
    let mut agent = Agent::started(&listener, json!({}));
    agent.answer("session/new", json!({ "sessionId": "s", "configOptions": [{ "id": "m", "category": "model" }] }));
    let choice = agent.expect("session/set_config_option");
    assert_eq!([&choice["params"]["configId"], &choice["params"]["value"]], ["m", "nonsense"]);
    agent.send(json!({ "id": choice["id"], "error": { "code": -32602, "message": "Unknown model" } }));
    world.await_event(1, "it does not take the model `nonsense`");

    let mut agent = Agent::started(&listener, json!({ "loadSession": true }));
    let loading = agent.expect("session/load");
    agent.send(json!({ "id": loading["id"], "error": { "code": -32000, "message": "Authentication required" } }));
    assert_eq!(world.await_event(1, "its agent is paused for all sessions")["retryCount"], 1);
}

#[test]
fn an_error_without_an_id_and_an_exit_that_leaves_a_child_behind_each_end_the_run() {
    let (mut world, listener) = world();
    world.start();
    let (mut agent, _) = Agent::prompted(&listener);
    world.configure(|config| config["agents"]["other"]["acp"] = json!(["sh", "-c", "tail -f /dev/null & exit 3"]));
    agent.send(json!({ "id": null, "error": { "code": -32700, "message": "Parse error" } }));
    world.await_event(1, "Parse error");
    world.kill_daemon();
    world.start();
    world.typed("session reset acme/app#1").ok();
    world.await_event(1, "exit code 3");
}

#[test]
fn an_agent_has_either_a_command_or_the_protocol() {
    let mut world = World::new();
    world.configure(|config| config["agents"]["puppet"]["acp"] = json!(["opencode", "acp"]));
    world.typed("run").fails_with(&["`puppet` needs either"]);
}
