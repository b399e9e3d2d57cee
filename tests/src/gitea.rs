//! A real Gitea on loopback. It is slow to start, so the tests of one process share it, each with its own repository.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use base64::Engine;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::ports::free_address;
use crate::real;
use crate::wait::until;

/// Everyone's.
pub const PASSWORD: &str = "password-for-tests";
const PEOPLE: [&str; 7] = ["operator", "maintainer", "reporter", "assignee", "listed", "stranger", "reviewer"];
/// When the test process ends, however that happens, its end of the pipe closes.
const SERVE: &str = r#""$0" web >web.log 2>&1 & read -r _; kill $!; wait; rm -rf "$PWD""#;

/// Stands before Gitea's hooks, each of which starts Gitea anew. They do nothing for its own pushes. That for `update`
/// is left out, since it only refuses pushes to `refs/pull/`.
const HOOK: &str = "#!/bin/sh\n[ \"$GITEA_INTERNAL_PUSH\" = true ] || exec \"hooks/${0##*/}\"\n";

static SERVER: LazyLock<Gitea> = LazyLock::new(Gitea::start);

struct Gitea {
    url: String,
    client: Client,
    _keeper: Child,
}

/// A public repository of the organisation `acme`, where `operator` and `maintainer` can write.
pub struct Repo {
    /// With its owner.
    pub name: String,
    label: Value,
}

impl Gitea {
    fn start() -> Gitea {
        let folder = tempfile::Builder::new().prefix("gitea-").tempdir().unwrap().keep();
        let port = free_address().port();
        let url = format!("http://127.0.0.1:{port}");
        let hooks = folder.join("hooks");
        fs::create_dir(&hooks).unwrap();
        for hook in ["pre-receive", "proc-receive", "post-receive"].map(|name| hooks.join(name)) {
            fs::write(&hook, HOOK).unwrap();
            assert!(Command::new("chmod").arg("+x").arg(hook).status().unwrap().success());
        }
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\n\
             OFFLINE_MODE = true\nDISABLE_SSH = true\nLFS_START_SERVER = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n\
             [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$1000$50\n[cron.update_checker]\nENABLED = false\n\
             [indexer]\nISSUE_INDEXER_TYPE = db\n[git.config]\ncore.hooksPath = {}\nmaintenance.auto = false\n\
             [api]\nMAX_RESPONSE_ITEMS = 3\n[migrations]\nALLOW_LOCALNETWORKS = true\n[webhook]\nALLOWED_HOST_LIST = loopback\n[log]\nLEVEL = Warn\n",
            hooks.display()
        );
        fs::create_dir_all(folder.join("custom/conf")).unwrap();
        fs::write(folder.join("custom/conf/app.ini"), settings).unwrap();
        let in_folder = |mut command: Command| {
            command
                .env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap())
                .env("HOME", &folder)
                .env("GITEA_WORK_DIR", &folder)
                // Much of the start of each hook would be garbage collection.
                .env("GOGC", "800")
                .current_dir(&folder);
            command
        };
        let admin =
            format!("admin user create --admin --username root --password {PASSWORD} --email root@example.invalid");
        for step in ["migrate", &admin] {
            let output = in_folder(Command::new(real::gitea())).args(step.split(' ')).output().unwrap();
            assert!(output.status.success(), "gitea {step}: {output:?}");
        }
        let keeper = in_folder(Command::new("sh"))
            .args(["-c", SERVE])
            .arg(real::gitea())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let gitea = Gitea { url, client: Client::builder().no_proxy().build().unwrap(), _keeper: keeper.unwrap() };
        until("Gitea to start", || {
            gitea.request("root", "GET /user").send().ok().filter(|answer| answer.status().is_success())
        });
        for login in PEOPLE {
            let account = json!({ "username": login, "email": format!("{login}@example.invalid"), "password": PASSWORD, "must_change_password": false });
            gitea.call("root", "POST /admin/users", account);
        }
        gitea.call("root", "POST /orgs", json!({ "username": "acme" }));
        gitea
    }

    fn request(&self, login: &str, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        self.client
            .request(method.parse().unwrap(), format!("{}/api/v1{path}", self.url))
            .basic_auth(login, Some(PASSWORD))
    }

    fn attempt(&self, login: &str, line: &str, body: &Value) -> Result<Value, String> {
        let answer =
            self.request(login, line).header("content-type", "application/json").body(body.to_string()).send().unwrap();
        let (status, text) = (answer.status(), answer.text().unwrap());
        if status.is_success() {
            Ok(serde_json::from_str(&text).unwrap_or_default())
        } else {
            Err(format!("{line}: {status} {text}"))
        }
    }

    #[track_caller]
    fn call(&self, login: &str, line: &str, body: Value) -> Value {
        self.attempt(login, line, &body).unwrap()
    }
}

/// `http://127.0.0.1:PORT`. Its pages have three rows, so that every list has several.
pub fn url() -> String {
    SERVER.url.clone()
}

/// Makes a request such as `GET /user` as `login`, and expects it to succeed.
#[track_caller]
pub fn call(login: &str, line: &str, body: Value) -> Value {
    SERVER.call(login, line, body)
}

fn next_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A new token for `operator`, with only the scopes that the docs ask for.
pub fn token() -> String {
    token_with("operator", &["write:issue", "write:repository", "read:user"])
}

pub fn token_with(login: &str, scopes: &[&str]) -> String {
    let wanted = json!({ "name": format!("token-{}", next_number()), "scopes": scopes });
    call(login, &format!("POST /users/{login}/tokens"), wanted)["sha1"].as_str().unwrap().into()
}

/// A new token for the owner of the organisation, which also shows who is in its teams.
pub fn token_of_root() -> String {
    token_with("root", &["write:issue", "write:repository", "read:user", "read:organization"])
}

impl Repo {
    /// With a `README.md` on `main`.
    pub fn create() -> Repo {
        Repo::create_in("acme")
    }

    /// In an organisation of its own, so that no other repository shows in a list of its owner's.
    pub fn create_apart() -> Repo {
        let owner = format!("team-{}", next_number());
        call("root", "POST /orgs", json!({ "username": owner }));
        Repo::create_in(&owner)
    }

    fn create_in(owner: &str) -> Repo {
        let created = call(
            "root",
            &format!("POST /orgs/{owner}/repos"),
            json!({ "name": format!("app.{}", next_number()), "auto_init": true, "default_branch": "main" }),
        );
        Repo::set_up(&created)
    }

    /// A copy with this one's issues and pull requests, which `root` imports as from another forge.
    pub fn migrated(&self) -> Repo {
        // Under its own address, Gitea would know the authors.
        let address = format!("{}/{}.git", url().replace("127.0.0.1", "localhost"), self.name);
        let name = format!("migrated.{}", next_number());
        let wanted = json!({
            "clone_addr": address, "service": "gitea", "repo_owner": "acme", "repo_name": name, "issues": true, "pull_requests": true,
        });
        Repo::set_up(&call("root", "POST /repos/migrate", wanted))
    }

    fn set_up(created: &Value) -> Repo {
        let mut repo = Repo { name: created["full_name"].as_str().unwrap().into(), label: Value::Null };
        for login in ["operator", "maintainer"] {
            repo.call("root", &format!("PUT /collaborators/{login}"), json!({ "permission": "write" }));
        }
        repo.label = repo.call("root", "POST /labels", json!({ "name": "copilotd", "color": "ededed" }))["id"].clone();
        repo
    }

    /// Like [`call`], with a path under this repository.
    #[track_caller]
    pub fn call(&self, login: &str, line: &str, body: Value) -> Value {
        call(login, &line.replacen(' ', &format!(" /repos/{}", self.name), 1), body)
    }

    /// As `maintainer`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("maintainer", &format!("GET {path}"), Value::Null)
    }

    /// Gives its number.
    pub fn open_issue(&self, author: &str, title: &str) -> u64 {
        self.call(author, "POST /issues", json!({ "title": title, "body": "It hangs." }))["number"].as_u64().unwrap()
    }

    /// Adds `copilotd`, as `maintainer`.
    pub fn label(&self, number: u64) {
        self.call("maintainer", &format!("POST /issues/{number}/labels"), json!({ "labels": [self.label] }));
    }

    /// Gives the comment's id.
    pub fn comment(&self, number: u64, login: &str, body: &str) -> u64 {
        self.call(login, &format!("POST /issues/{number}/comments"), json!({ "body": body }))["id"].as_u64().unwrap()
    }

    /// Attaches a file to an issue as `login`. Gives its link.
    pub fn attach(&self, number: u64, login: &str, name: &str, content: &[u8]) -> String {
        let head =
            format!("--part\r\nContent-Disposition: form-data; name=\"attachment\"; filename=\"{name}\"\r\n\r\n");
        let request = SERVER.request(login, &format!("POST /repos/{}/issues/{number}/assets", self.name));
        let request = request.header("content-type", "multipart/form-data; boundary=part");
        let answer = request.body([head.as_bytes(), content, b"\r\n--part--\r\n"].concat()).send().unwrap();
        let asset: Value = serde_json::from_str(&answer.text().unwrap()).unwrap();
        asset["browser_download_url"].as_str().unwrap_or_else(|| panic!("{asset}")).into()
    }

    /// Adds a file on `branch`, which `start` makes from another one. Gives the commit.
    pub fn commit_file(&self, start: Option<&str>, branch: &str, path: &str, text: &str) -> String {
        let content = base64::engine::general_purpose::STANDARD.encode(text);
        let change = json!({ "content": content, "branch": start.unwrap_or(branch), "new_branch": branch });
        self.call("maintainer", &format!("POST /contents/{path}"), change)["commit"]["sha"].as_str().unwrap().into()
    }

    /// From a new branch, with a file of the same name. Gives its number.
    pub fn open_pull(&self, branch: &str) -> u64 {
        self.commit_file(Some("main"), branch, branch, "first\n");
        self.call("maintainer", "POST /pulls", json!({ "title": "A change", "head": branch, "base": "main" }))["number"]
            .as_u64()
            .unwrap()
    }

    /// Waits until Gitea has found that it can be merged.
    pub fn merge(&self, number: u64) {
        until("the merge", || self.try_merge(number).then_some(()));
    }

    pub fn try_merge(&self, number: u64) -> bool {
        let line = format!("POST /repos/{}/pulls/{number}/merge", self.name);
        SERVER.attempt("maintainer", &line, &json!({ "Do": "merge" })).is_ok()
    }
}

impl Repo {
    /// Plays a runner of Gitea's Actions: takes this repository's next job, and ends it with `log`.
    pub fn run_job(&self, result: &str, log: &[&str]) {
        let rpc = |method: &str, runner: &Value, body: Value| -> Value {
            let request = SERVER.client.post(format!("{}/api/actions/runner.v1.RunnerService/{method}", url()));
            let [uuid, token] = ["uuid", "token"].map(|name| runner[name].as_str().unwrap_or_default());
            let request = request
                .header("x-runner-uuid", uuid)
                .header("x-runner-token", token)
                .header("content-type", "application/json");
            let answer = request.body(body.to_string()).send().unwrap();
            assert!(answer.status().is_success(), "{method}: {}", answer.text().unwrap());
            serde_json::from_str(&answer.text().unwrap()).unwrap()
        };
        let token = &self.call("root", "POST /actions/runners/registration-token", Value::Null)["token"];
        let runner = &rpc(
            "Register",
            &Value::Null,
            json!({ "name": "scripted", "token": token, "labels": ["scripted"] }),
        )["runner"];
        let task = until("a job", || {
            Some(rpc("FetchTask", runner, json!({}))["task"]["id"].clone()).filter(|id| !id.is_null())
        });
        let time = humantime::format_rfc3339(std::time::SystemTime::now()).to_string();
        let rows: Value = log.iter().map(|line| json!({ "time": time, "content": line })).collect();
        rpc("UpdateLog", runner, json!({ "taskId": task, "index": 0, "rows": rows, "noMore": true }));

        rpc("UpdateTask", runner, json!({ "state": { "id": task, "result": result, "stoppedAt": time } }));
    }
}
