use anyhow::bail;

const USAGE: &str = "usage: cargo xtask <task>
  bench [NAME...]   measure the release binary against the GitHub stand-in, beside the real gh
  bench-fleet       measure 8 real daemons and 100 simulated ones, on a real PostgreSQL
  clippy-cross      lint for Windows and macOS; with --workspace --tests, the tests too
  clippy-plugins    lint the plugins and the SDK for WebAssembly
  dist --key FILE   build and sign a release for this system; also takes --binary FILE and --out FOLDER
  fuzz [NAME...]    run each fuzz target for ten minutes, or for FUZZ_SECONDS
  lint-scripts      run shellcheck, actionlint, ruff and mypy
  package [FLAG...] pack the crates for a registry, with flags for `cargo package`
  plugins           rebuild the components in plugins/dist
  plugins --check   rebuild them and compare the bytes, changing nothing
  test-real [NAME]  run the tests that need real programs, installing those first
  tools             only install them, and print the variables that the tests find them by";

fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bench-fleet"] => xtask::bench::fleet(),
        ["bench", ref scenarios @ ..] => xtask::bench::run(scenarios),
        ["plugins"] => xtask::components::rebuild(),
        ["plugins", "--check"] => xtask::components::compare(),
        ["clippy-plugins"] => xtask::components::lint(),
        ["clippy-cross", ref options @ ..] => xtask::cross::lint(options),
        ["dist", ref options @ ..] => xtask::dist::run(options),
        ["package", ref options @ ..] => xtask::package::run(options),
        ["fuzz", ref names @ ..] => xtask::fuzz::run(names),
        ["lint-scripts"] => xtask::scripts::lint(),
        ["test-real", ref filters @ ..] => xtask::real::test(filters),
        ["tools"] => {
            xtask::real::install().map(|all| all.iter().for_each(|(name, path)| println!("{name}={}", path.display())))
        }
        _ => bail!("{USAGE}"),
    }
}
