//! The imports: everything that a plugin can reach.

mod budget;
mod credential;
mod files;
mod grants;
mod http;
mod rate_limit;
mod recording;
mod response_cache;
mod socket;

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use copilotd_core::ports::{BranchQuestion, Quota, TrustQuestion};
use copilotd_core::text::one_line;
use copilotd_core::{AuthorFilter, RuleTarget, Timestamp};
pub use credential::read_secret;
pub(crate) use grants::{Grants, RequestedGrants};
pub(crate) use http::{MAX_BODY_BYTES, read_body, root_cause};
pub use recording::HttpRecording;
pub(crate) use response_cache::ResponseCache;
pub(crate) use socket::WebSocket;
use wasmtime::component::ResourceTable;
use wasmtime::{Result, StoreLimits, StoreLimitsBuilder, bail, ensure, format_err};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::bindings::imported::{self, branch_facts, clock, description, log, trust_facts, types};

/// The limits on one call. Going past a limit ends the call.
const MAX_LOG_LINES: usize = 100;
const MAX_PRINTED_BYTES: usize = 64 << 10;
const MAX_REQUESTS: usize = 500;
const MAX_APPENDED_BYTES: usize = 1 << 20;
const MAX_LOG_LINE_CHARS: usize = 2000;
const MAX_QUOTA_PERIOD: Duration = Duration::from_secs(24 * 60 * 60);

/// The outer error ends the plugin's call, and the plugin gets the inner error.
type ImportResult<T> = Result<Result<T, types::Error>>;

/// What a call is for, which decides the imports that work during it.
pub(crate) enum CallPurpose {
    /// The host only asks the plugin about itself or its settings.
    Inspection,
    Granted(Arc<Grants>),
    Trust(Box<TrustQuestion>),
    Branch(Box<BranchQuestion>),
}

/// The host's state during one call into a plugin.
pub(crate) struct CallState {
    pub limits: StoreLimits,
    plugin: Arc<str>,
    purpose: CallPurpose,
    log_lines: usize,
    requests: usize,
    appended_bytes: usize,
    /// The latest error that the plugin logged. If the call then traps, this is the panic's message.
    last_error: Option<String>,
    printed: MemoryOutputPipe,
    /// The latest request that got a response, without its body.
    last_request: Option<http::Request>,
    wasi: WasiCtx,
    resources: ResourceTable,
}

impl CallState {
    pub fn new(plugin: Arc<str>, purpose: CallPurpose, memory_bytes: usize) -> CallState {
        // The cap is for each memory, so their number is capped too.
        let limits = StoreLimitsBuilder::new().memory_size(memory_bytes).memories(2).table_elements(100_000);
        let printed = MemoryOutputPipe::new(MAX_PRINTED_BYTES);
        let mut wasi = WasiCtx::builder();
        wasi.stdout(printed.clone()).stderr(printed.clone());
        CallState {
            limits: limits.tables(16).instances(64).trap_on_grow_failure(true).build(),
            plugin,
            purpose,
            log_lines: 0,
            requests: 0,
            appended_bytes: 0,
            last_error: None,
            printed,
            last_request: None,
            // The guest gets no environment, arguments, input, folders or network.
            wasi: wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).build(),
            resources: ResourceTable::new(),
        }
    }

    /// Logs what a WASI guest has printed. Returns what best explains a trap.
    pub fn finish(&self) -> Option<String> {
        let printed = self.printed.contents();
        let printed = String::from_utf8_lossy(&printed);
        let lines =
            || printed.lines().filter(|line| !line.trim().is_empty()).map(|line| one_line(line, MAX_LOG_LINE_CHARS));
        lines().take(MAX_LOG_LINES).for_each(|line| tracing::info!("plugin {}: {line}", self.plugin));
        self.last_error.clone().or_else(|| lines().find(|line| line.contains("Error: ")).or(lines().next_back()))
    }

    /// Call this after a failed call. A damaged body can come with a good ETag, and a 304 would then serve it again and
    /// again.
    pub async fn evict_last_response(&mut self) {
        if let (CallPurpose::Granted(grants), Some(request)) = (&self.purpose, self.last_request.take())
            && let Some(responses) = grants.http.responses.get()
            && let Some(key) = responses.key(&request)
        {
            responses.forget(&key).await;
        }
    }

    async fn request(&mut self, request: http::Request, extent: http::BodyExtent) -> ImportResult<http::Response> {
        let grants = self.grants()?;
        spend(&mut self.requests, 1, MAX_REQUESTS, "requests")?;
        let response = grants.http.send(&request, extent).await.map_err(|error| format_err!("{error:#}"))?;
        let was_answered = response.as_ref().is_ok_and(|response| response.status < 500);
        self.last_request = was_answered.then(|| http::Request { body: Vec::new(), ..request });
        Ok(response)
    }

    fn grants(&self) -> Result<Arc<Grants>> {
        let CallPurpose::Granted(grants) = &self.purpose else {
            bail!("only a source or a chat platform may use HTTP and files")
        };
        Ok(grants.clone())
    }

    fn trust_question(&self) -> Result<&TrustQuestion> {
        let CallPurpose::Trust(question) = &self.purpose else { bail!("no trust question was asked") };
        Ok(question)
    }

    fn branch_question(&self) -> Result<&BranchQuestion> {
        let CallPurpose::Branch(question) = &self.purpose else { bail!("no branch plan was asked for") };
        Ok(question)
    }
}

fn spend(used: &mut usize, amount: usize, max: usize, what: &str) -> Result<()> {
    *used += amount;
    ensure!(*used <= max, "it went past {max} {what} in one call");
    Ok(())
}

pub(crate) fn epoch_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}

pub(crate) fn now_millis() -> u64 {
    epoch_millis(SystemTime::now())
}

impl WasiView for CallState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.resources }
    }
}

impl types::Host for CallState {}

impl description::Host for CallState {}

impl log::Host for CallState {
    async fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        spend(&mut self.log_lines, 1, MAX_LOG_LINES, "log lines")?;
        let (plugin, message) = (&self.plugin, one_line(&message, MAX_LOG_LINE_CHARS));
        match level {
            log::Level::Debug => tracing::debug!("plugin {plugin}: {message}"),
            log::Level::Info => tracing::info!("plugin {plugin}: {message}"),
            log::Level::Warning => tracing::warn!("plugin {plugin}: {message}"),
            log::Level::Error => {
                tracing::error!("plugin {plugin}: {message}");
                self.last_error = Some(message);
            }
        }
        Ok(())
    }
}

impl clock::Host for CallState {
    async fn now(&mut self) -> Result<u64> {
        let recorded = self.grants().ok().and_then(|grants| Some(grants.http.recording.as_ref()?.now));
        Ok(recorded.unwrap_or_else(now_millis))
    }
}

impl imported::http::Host for CallState {
    async fn send(&mut self, request: http::Request) -> ImportResult<http::Response> {
        self.request(request, http::BodyExtent::Whole).await
    }

    async fn download_end(&mut self, request: http::Request, bytes: u32) -> ImportResult<http::Response> {
        self.request(http::Request { method: "GET".into(), ..request }, http::BodyExtent::End(bytes)).await
    }
}

impl imported::quota::Host for CallState {
    async fn report(&mut self, pool: String, remaining: u32, limit: u32, resets: u64) -> Result<()> {
        let (http, Some(request)) = (&self.grants()?.http, &self.last_request) else { return Ok(()) };
        let resets_at = Timestamp(resets.min(epoch_millis(SystemTime::now() + MAX_QUOTA_PERIOD)) as i64);
        let quota =
            Quota { pool: one_line(&pool, 40), remaining, limit, resets_at, serves_reads: request.method == "GET" };
        if http.budget.report(quota) && remaining == 0 {
            http.gate.close_only(&request.url, resets);
        }
        Ok(())
    }
}

impl imported::files::Host for CallState {
    async fn entries(&mut self, folder: String, path: String) -> Result<files::Result<Vec<files::Entry>>> {
        files::within(self.grants()?, folder, path, files::entries).await
    }

    async fn read(&mut self, folder: String, path: String) -> Result<files::Result<Vec<u8>>> {
        files::within(self.grants()?, folder, path, files::read).await
    }

    async fn append(&mut self, folder: String, path: String, data: Vec<u8>) -> Result<files::Result<()>> {
        spend(&mut self.appended_bytes, data.len().max(1024), MAX_APPENDED_BYTES, "appended bytes")?;
        files::within(self.grants()?, folder, path, move |dir, path| files::append(dir, path, &data)).await
    }

    async fn write(
        &mut self,
        folder: String,
        path: String,
        expected: Option<Vec<u8>>,
        data: Vec<u8>,
    ) -> Result<files::Result<()>> {
        let growth = data.len().saturating_sub(expected.as_ref().map_or(0, Vec::len));
        spend(&mut self.appended_bytes, growth.max(1024), MAX_APPENDED_BYTES, "appended bytes")?;
        files::within(self.grants()?, folder, path, move |dir, path| {
            files::write(dir, path, expected.as_deref(), &data)
        })
        .await
    }
}

impl trust_facts::Host for CallState {
    async fn get_actor(&mut self) -> Result<types::Actor> {
        Ok((&self.trust_question()?.actor).into())
    }

    async fn get_subject(&mut self) -> Result<types::Subject> {
        Ok((&self.trust_question()?.subject).into())
    }

    async fn get_repo(&mut self) -> Result<String> {
        Ok(self.trust_question()?.repo.clone())
    }

    async fn is_on_code_host(&mut self) -> Result<bool> {
        Ok(self.trust_question()?.is_on_code_host)
    }

    async fn read_file(&mut self, path: String) -> ImportResult<Option<String>> {
        spend(&mut self.requests, 1, MAX_REQUESTS, "requests")?;
        let files = &self.trust_question()?.files;
        Ok(files.read(&path).await.map_err(|error| types::Error::Transient(format!("{error:#}"))))
    }

    async fn get_role(&mut self) -> ImportResult<types::Role> {
        spend(&mut self.requests, 1, MAX_REQUESTS, "requests")?;
        let TrustQuestion { roles, repo, actor, .. } = self.trust_question()?;
        let role = roles.role(repo, actor).await;
        // A trust policy only needs to know that the role could not be read, and why.
        Ok(role.map(types::Role::from).map_err(|error| types::Error::Transient(error.to_string())))
    }

    async fn get_author_filter(&mut self) -> Result<trust_facts::AuthorFilter> {
        Ok(match &self.trust_question()?.rule.authors {
            AuthorFilter::Any => trust_facts::AuthorFilter::Anyone,
            AuthorFilter::Listed(logins) => trust_facts::AuthorFilter::Listed(logins.clone()),
            AuthorFilter::WriteAccess => trust_facts::AuthorFilter::WriteAccess,
        })
    }
}

impl branch_facts::Host for CallState {
    async fn get_repo(&mut self) -> Result<String> {
        Ok(self.branch_question()?.repo.clone())
    }

    async fn get_subject(&mut self) -> Result<types::Subject> {
        Ok((&self.branch_question()?.subject).into())
    }

    async fn get_slug(&mut self) -> Result<String> {
        Ok(self.branch_question()?.slug.clone())
    }

    async fn get_default_branch(&mut self) -> Result<String> {
        Ok(self.branch_question()?.default_branch.clone())
    }

    async fn get_start_branch(&mut self) -> Result<Option<String>> {
        Ok(match &self.branch_question()?.rule.target {
            RuleTarget::Issues(terms) => terms.start_branch.clone(),
            RuleTarget::PullRequests(_) => None,
        })
    }
}
