//! A real PostgreSQL on loopback, for one test. It takes only TLS connections with a password.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::ports::free_address;
use crate::real;
use crate::wait::until;

pub const PASSWORD: &str = "password-for-tests";
/// When the test process ends, however that happens, its end of the pipe closes.
const SERVE: &str = r#""$0" -D data >>server.log 2>&1 & read -r _; kill -INT $!; wait"#;
const CERTIFICATE: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout data/server.key -out data/server.crt";

pub struct Postgres {
    port: u16,
    keeper: Option<Child>,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Postgres {
        let folder = tempfile::Builder::new().prefix("postgres-").tempdir().unwrap();
        let port = free_address().port();
        let mut server = Postgres { port, keeper: None, folder };
        #[cfg(unix)]
        std::os::unix::fs::chown(server.folder.path(), account(), None).unwrap();
        fs::write(server.path("password"), PASSWORD).unwrap();
        server.run("initdb", "-D data --no-sync -U copilotd --pwfile password -E UTF8 --locale C".split(' '));
        server.run("openssl", CERTIFICATE.split(' '));
        let settings =
            format!("listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\nssl = on\n");
        let settings = format!("{settings}max_connections = 250\n");
        fs::write(server.path("data/postgresql.auto.conf"), settings).unwrap();
        fs::write(server.path("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 password\n").unwrap();
        server.resume();
        server
    }

    pub fn url(&self) -> String {
        format!("{}&sslrootcert={}", self.url_without_certificate(), self.path("data/server.crt").display())
    }

    pub fn url_without_certificate(&self) -> String {
        format!("postgres://copilotd:{PASSWORD}@127.0.0.1:{}/postgres?sslmode=verify-full", self.port)
    }

    /// Starts PgBouncer in front of it, with its default settings. Returns its URL, and what keeps it running.
    pub fn behind_pgbouncer(&self) -> (String, Child) {
        let port = free_address().port();
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_file = users\nserver_tls_sslmode = require\n",
            self.port
        );
        fs::write(self.path("pgbouncer.ini"), settings).unwrap();
        fs::write(self.path("users"), format!(r#""copilotd" "{PASSWORD}""#)).unwrap();
        let mut keeper = self.command("/bin/sh".into());
        keeper.args([
            "-c",
            "PATH=$PATH:/usr/sbin pgbouncer pgbouncer.ini >pgbouncer.log 2>&1 & read -r _; kill -QUIT $!",
        ]);
        let keeper = keeper.stdin(Stdio::piped()).spawn().unwrap();
        until("PgBouncer to start", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
        (format!("postgres://copilotd:{PASSWORD}@127.0.0.1:{port}/postgres"), keeper)
    }

    pub fn stop(&mut self) {
        // Waiting closes its input.
        self.keeper.take().into_iter().for_each(|mut keeper| drop(keeper.wait()));
    }

    pub fn resume(&mut self) {
        let mut keeper = self.command("/bin/sh".into());
        keeper.args(["-c", SERVE]).arg(real::postgres_bin().join("postgres")).stdin(Stdio::piped());
        self.keeper = Some(keeper.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let is_ready = |lock: &String| lock.lines().any(|line| line.trim() == "ready");
        until("PostgreSQL to start", || fs::read_to_string(self.path("data/postmaster.pid")).ok().filter(is_ready));
    }

    /// Of the process that the server's others descend from.
    pub fn pid(&self) -> u32 {
        fs::read_to_string(self.path("data/postmaster.pid")).unwrap().lines().next().unwrap().parse().unwrap()
    }

    /// A line for each row.
    pub fn sql(&self, statement: &str) -> String {
        self.run("psql", [&self.url(), "--no-align", "--tuples-only", "--command", statement])
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .env("PATH", "/usr/bin:/bin")
            .current_dir(self.folder.path());
        #[cfg(unix)]
        if let Some(account) = account() {
            use std::os::unix::process::CommandExt;
            command.uid(account).gid(account);
        }
        command
    }

    fn run<'a>(&self, program: &str, args: impl IntoIterator<Item = &'a str>) -> String {
        let output = self.command(real::postgres_bin().join(program)).args(args).output().unwrap();
        assert!(output.status.success(), "{program}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }
}

/// PostgreSQL refuses to run as root.
#[cfg(unix)]
fn account() -> Option<u32> {
    const NOBODY: u32 = 65534;
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
