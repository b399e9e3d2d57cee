//! The scripted model.

use std::io::Write;
use std::net::{Shutdown, TcpStream};

use copilotd_testkit::model::{Message, ScriptedModel, Step};
use copilotd_testkit::wait;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::support::{client, send};

fn with_tools(stream: bool) -> Value {
    let content = json!([{ "type": "text", "text": "Go" }]);
    json!({ "stream": stream, "tools": [{ "type": "function" }], "messages": [{ "role": "user", "content": content }] })
}

fn ask(model: &ScriptedModel, body: Value) -> RequestBuilder {
    client().build().unwrap().post(format!("{}/chat/completions", model.url())).body(body.to_string())
}

fn wait_for_a_request(model: &ScriptedModel) {
    wait::until("a request to the model", || model.requests().pop());
}

#[test]
fn only_requests_with_tools_take_steps_and_in_order() {
    let model = ScriptedModel::start();
    for step in [Step::shell("ls"), Step::Status(429), Step::say("Done")] {
        model.push(step);
    }
    assert!(send(ask(&model, json!({ "messages": [] }))).json()["choices"][0]["message"]["content"].is_string());
    let call = send(ask(&model, with_tools(false))).json()["choices"][0]["message"]["tool_calls"][0].clone();
    assert!(call["function"]["arguments"].as_str().unwrap().contains(r#""command":"ls""#));
    assert_eq!(send(ask(&model, with_tools(false))).status, 429);
    let stream = send(ask(&model, with_tools(true))).text;
    assert!(stream.contains(r#""content":"Done""#) && stream.ends_with("data: [DONE]\n\n"), "{stream}");
    assert_eq!(model.requests(), vec![[Message { role: "user".to_owned(), text: "Go".to_owned() }]; 3]);
}

#[test]
fn a_request_waits_for_its_step() {
    let model = ScriptedModel::start();
    let request = ask(&model, with_tools(false));
    let waiting = std::thread::spawn(move || send(request).json());
    wait_for_a_request(&model);
    model.push(Step::say("Late"));
    assert_eq!(waiting.join().unwrap()["choices"][0]["message"]["content"], "Late");
}

#[test]
fn a_request_whose_client_left_takes_no_step() {
    let model = ScriptedModel::start();
    let mut leaver = TcpStream::connect(model.url().trim_start_matches("http://").trim_end_matches("/v1")).unwrap();
    let body = with_tools(false).to_string();
    write!(leaver, "POST /v1/chat/completions HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    wait_for_a_request(&model);
    leaver.shutdown(Shutdown::Both).unwrap();

    model.push(Step::say("Still here"));
    assert_eq!(send(ask(&model, with_tools(false))).json()["choices"][0]["message"]["content"], "Still here");
}

#[test]
fn dropping_the_model_releases_a_waiting_request() {
    let model = ScriptedModel::start();
    let request = ask(&model, with_tools(false));
    let waiting = std::thread::spawn(move || request.send().unwrap_err());
    wait_for_a_request(&model);
    drop(model);
    assert!(!waiting.join().unwrap().is_timeout());
}
